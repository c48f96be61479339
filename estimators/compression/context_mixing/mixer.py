"""Logistic mixing: p = σ(w · stretched), with w following the gradient of the code length.

Three sets of weights are each chosen by something known before the bit: the longest order that has
a prediction, the match's length, and the bits of the byte so far. A last mixer mixes those three.
"""

import math

import numpy as np

from entrolab.arrays import Floats, Ints

from ...compiled import kernel
from .contexts import N_ORDERS
from .long_match import N_STATES
from .stretching import SCALE
from .vectors import WIDTH, add_multiple, dot, unpack_column

F32 = np.float32
N_PREDICTORS = WIDTH // 2
LARGEST_LOG_ODDS = 12
FIRST_WEIGHT = 0.12
LEAST_RATE, EARLY_RATE, EARLY_BYTES = 0.003, 0.015, 40_000
LAST_RATE = 0.002

_BY_ORDER = 1  # Row 0 holds the inputs.
_BY_MATCH = _BY_ORDER + 8 * (N_ORDERS + 1)
_BY_BITS = _BY_MATCH + 256 * N_STATES
_STEPS = 256
_LOG_ODDS = np.arange(-LARGEST_LOG_ODDS * _STEPS, LARGEST_LOG_ODDS * _STEPS + 1) / _STEPS
_LOGISTIC = (1 / (1 + np.exp(-_LOG_ODDS))).astype(F32)


class Mixer:
    def __init__(self) -> None:
        self.rows = np.zeros((_BY_BITS + 256, WIDTH), F32)
        self.rows[:, ::2] = FIRST_WEIGHT
        self.last = np.full(3, 1 / 3, F32)

    def mix(
        self, data: Ints, start: int, end: int, stretched: Ints, states: Ints
    ) -> tuple[Floats, Floats]:
        probabilities, costs = np.empty(8 * (end - start)), np.empty(end - start)
        _mix(data, start, stretched, states, self.rows, self.last, _LOGISTIC, probabilities, costs)
        return probabilities, costs


@kernel
def _clipped(log_odds: np.float32) -> np.float32:
    return min(max(log_odds, F32(-LARGEST_LOG_ODDS)), F32(LARGEST_LOG_ODDS))


@kernel
def _place(log_odds: np.float32) -> np.uint64:
    return np.uint64(np.int32(log_odds * F32(_STEPS) + F32(LARGEST_LOG_ODDS * _STEPS + 0.5)))


@kernel
def _mix(
    data: Ints,
    start: int,
    stretched: Ints,
    states: Ints,
    rows: Ints,
    last: Ints,
    logistic: Ints,
    probabilities: Floats,
    costs: Floats,
) -> None:
    u, v, w = last
    for t in range(len(costs)):
        here, so_far, whole = start + t, 1, 1.0
        byte, before = np.int64(data[here]), np.int64(data[here - 1]) if here else 0
        rate = F32(LEAST_RATE + EARLY_RATE * EARLY_BYTES / (EARLY_BYTES + here))
        for i in range(8):
            column, order = np.uint64(8 * t + i), 0
            for n in range(N_ORDERS):
                order += stretched[n, column] != 0
            unpack_column(stretched, stretched.shape[1], 8 * t + i, F32(1 / SCALE), rows)
            a, b = _BY_ORDER + 8 * order + i, _BY_MATCH + 256 * np.int64(states[column]) + before
            c = _BY_BITS + so_far
            x, y, z = _clipped(dot(rows, a)), _clipped(dot(rows, b)), _clipped(dot(rows, c))
            one = logistic[_place(_clipped(u * x + v * y + w * z))]

            bit = byte >> (7 - i) & 1
            probabilities[column] = abs(1 - bit - np.float64(one))
            whole *= probabilities[column]
            step = (F32(bit) - one) * F32(LAST_RATE)
            u, v, w = u + step * x, v + step * y, w + step * z
            add_multiple(rows, a, rate * (F32(bit) - logistic[_place(x)]))
            add_multiple(rows, b, rate * (F32(bit) - logistic[_place(y)]))
            add_multiple(rows, c, rate * (F32(bit) - logistic[_place(z)]))
            so_far = 2 * so_far + int(bit)
        costs[t] = -math.log2(whole)
    last[0], last[1], last[2] = u, v, w
