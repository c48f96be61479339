"""A predictor for one context: its bit history, and an adaptive probability for each history.

A hash table has a slot for each context and half byte: a check, and a bit history for each of the
15 places in the half byte's tree. A history is a small state, and an adaptive map turns the state
into a probability.
"""

from functools import cache

import numpy as np

from entrolab.arrays import Ints

from ...compiled import kernel, prefetch
from .stretching import STRETCH, learn, new_map, stretch_index

U64 = np.uint64
SLOT_BYTES = 32
LONGEST_RUN, MOST_COUNTED = 48, 24
_BYTES_AHEAD = 6


@cache
def _states() -> tuple[Ints, Ints]:
    """Each state's successors, and its first probability. They are numbered as they are reached.

    A state is the counts of zeros and ones, and the last two bits. A bit wears down the other
    count, so that the state adapts to nonstationary text.
    """
    states, numbers, successors = [(0, 0, 0)], {(0, 0, 0): 0}, []
    for *counts, recent in states:
        for bit in (0, 1):
            same, other = counts[bit] + 1, counts[1 - bit]
            other -= other > 5
            if other and same + other > MOST_COUNTED:
                same, other = same - (other == 1), other - (other > 1)
            same = min(same, MOST_COUNTED if other else LONGEST_RUN)
            state = (*((other, same) if bit else (same, other)), (recent << 1 | bit) & 3)
            if numbers.setdefault(state, len(states)) == len(states):
                states.append(state)
            successors.append(numbers[state])
    zeros, ones, _ = np.array(states).T
    return np.array(successors, np.uint16), new_map((ones + 0.3) / (zeros + ones + 0.6))


class Histories:
    def __init__(self, slot_bits: int) -> None:
        self.successors, first_map = _states()
        self.map = first_map.copy()
        cells = np.zeros((16 << slot_bits) + 32, np.uint16)
        aligned = -cells.ctypes.data % 64 // 2  # A pair of slots is then one line of the cache.
        self.table, self.shift = cells[aligned:][: 16 << slot_bits], U64(64 - slot_bits)

    def predict(self, chunk: Ints, hashes: Ints, stretched: Ints) -> None:
        _predict(
            chunk, hashes, self.table, self.shift, self.successors, self.map, STRETCH, stretched
        )


@kernel
def _key(context: np.uint64, byte: np.uint64, half: int) -> np.uint64:
    mixed = context * U64(0xD6E8FEB86659FD93) + (byte >> U64(4) | U64(16) if half else U64(0))
    return (mixed ^ mixed >> U64(32)) * U64(0x9E3779B97F4A7C15)


@kernel
def _predict(
    chunk: Ints,
    hashes: Ints,
    table: Ints,
    shift: np.uint64,
    successors: Ints,
    probabilities: Ints,
    stretch_table: Ints,
    stretched: Ints,
) -> None:
    for t in range(len(chunk)):
        ahead, byte = U64(min(t + _BYTES_AHEAD, len(chunk) - 1)), U64(chunk[U64(t)])
        for half in range(2):
            prefetch(table, _key(hashes[ahead], U64(chunk[ahead]), half) >> shift << U64(4))
            key = _key(hashes[U64(t)], byte, half)
            slot, check = key >> shift << U64(4), np.uint16(key >> U64(16))
            if table[slot] != check:
                other = slot ^ U64(16)
                if table[other] == check:
                    slot = other
                else:  # Of the pair, the one with the shorter history gives way.
                    slot = other if table[other + U64(1)] < table[slot + U64(1)] else slot
                    for i in range(16):
                        table[slot + U64(i)] = 0
                    table[slot] = check
            node = U64(1)
            for i in range(4 * half, 4 * half + 4):
                bit, state = byte >> U64(7 - i) & U64(1), U64(table[slot + node])
                entry = probabilities[state]
                stretched[U64(8 * t + i)] = stretch_table[stretch_index(entry)] if state else 0
                probabilities[state] = learn(entry, bit)
                table[slot + node] = successors[U64(2) * state + bit]
                node = U64(2) * node + bit
