"""How much of a test text occurs verbatim in the training text."""

import numpy as np

from entrolab.arrays import Ints, Mask
from entrolab.corpora.text import Text
from entrolab.estimator import Context

from .compiled import even_ranges, kernel

PIECE_BYTES = 64

_BASE = np.uint64(0x9E3779B97F4A7C15)


def train_overlap(train: Text, test: Text, context: Context) -> float:
    """The share of the test text's consecutive 64-byte pieces that the training text holds."""
    width = min(PIECE_BYTES, len(test))
    powers = np.cumprod(np.full(width + 1, _BASE))[::-1].copy()
    pieces = test.array[: len(test) // width * width].reshape(-1, width)
    hashes, repeats = np.unique(np.einsum("ij,j->i", pieces, powers[1:]), return_counts=True)
    # A sparse bitmap of the hashes' top bits turns nearly every training position away at once.
    shift = np.uint64(64 - (len(hashes).bit_length() + 6))
    likely = np.zeros(1 << (64 - int(shift)), np.bool_)
    likely[hashes >> shift] = True
    bitmap = np.packbits(likely, bitorder="little")
    found = np.zeros(len(hashes), np.bool_)

    def search(part: tuple[int, int]) -> None:
        data = train.array[part[0] : part[1] + width - 1]
        _mark_found(data, width, powers[0], hashes, bitmap, shift, found)

    context.map(search, even_ranges(len(train), context.threads))
    return float(repeats[found].sum() / repeats.sum())


@kernel
def _mark_found(
    data: Ints,
    width: int,
    oldest_power: np.uint64,
    hashes: Ints,
    bitmap: Ints,
    shift: np.uint64,
    found: Mask,
) -> None:
    rolling, looked_up = np.uint64(0), np.uint64(1)
    for i in range(len(data)):
        leaving = np.uint64(data[np.uint64(i - width)] if i >= width else 0)
        rolling = rolling * _BASE + (np.uint64(data[i]) * _BASE - leaving * oldest_power)
        top = rolling >> shift
        is_likely = bitmap[top >> np.uint64(3)] >> (top & np.uint64(7)) & np.uint64(1)
        if is_likely and i >= width - 1 and rolling != looked_up:  # A long run repeats one hash.
            looked_up = rolling
            low, high = 0, len(hashes) - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if hashes[middle] < rolling else (low, middle)
            if hashes[low] == rolling:
                found[low] = True
