"""Adaptive probabilities, and how a predictor hands one to the mixer.

An entry of a map is 22 bits of probability and 10 of a count. A stretched prediction is two int16
in a uint32: the log odds, and the distance from one half. 0 stands for no prediction.
"""

import numpy as np

from entrolab.arrays import Floats, Ints

from ...compiled import kernel

SCALE = 1024  # The fixed-point scale of both halves.
MOST_COUNT, FIRST_COUNT = 1023, 6

_shares = (np.arange(4096) + 0.5) / 4096
_pairs = np.column_stack([np.log(_shares / (1 - _shares)), 4 * (_shares - 0.5)])
STRETCH = np.round(SCALE * _pairs).astype(np.int16).view(np.uint32).ravel()
_RATES = (65536 / (np.arange(MOST_COUNT + 1) + 1.5)).astype(np.int64)


def new_map(probabilities: Floats) -> Ints:
    return (probabilities * (1 << 22)).astype(np.uint32) << 10 | FIRST_COUNT


@kernel
def stretch_index(entry: np.uint32) -> np.uint64:
    """Return the index of the entry's probability in STRETCH."""
    return np.uint64(entry) >> np.uint64(20)


@kernel
def learn(entry: np.uint32, bit: np.uint64) -> np.int64:
    """Move towards the bit by 1 / count, so that the entry is the mean of what it has seen."""
    whole = np.int64(entry)
    count = whole & MOST_COUNT
    error = (np.int64(bit) << 22) - np.int64(bit) - (whole >> 10)
    return whole + (error * _RATES[np.uint64(count)] >> 16 << 10) + (count < MOST_COUNT)
