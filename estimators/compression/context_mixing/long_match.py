"""A predictor that finds where the last bytes came before, and expects what followed them there."""

import numpy as np

from entrolab.arrays import Ints

from ...compiled import kernel, prefetch
from .stretching import STRETCH, learn, new_map, stretch_index

U64 = np.uint64
SEEDS = (16, 7)  # A match is looked for by this many bytes, the longer first.
LONGEST_COUNTED = 63
MOST_MISSES = 8
N_STATES = 8


class LongMatch:
    def __init__(self, table_bits: int) -> None:
        self.latest, self.shift = np.zeros(1 << table_bits, np.uint32), U64(64 - table_bits)
        self.map = new_map(np.tile([0.2, 0.8], 4 * (LONGEST_COUNTED + 1)))
        self.state = np.zeros(3, np.int64)

    def predict(self, data: Ints, start: int, end: int, stretched: Ints, states: Ints) -> None:
        """`states` tells the mixer how long the match is, or 0 where it has failed."""
        places = _places(data, start, end, self.shift)
        _predict(data, start, places, self.latest, self.map, self.state, STRETCH, stretched, states)


@kernel
def _places(data: Ints, start: int, end: int, shift: np.uint64) -> Ints:
    """In the table, of the bytes before each position."""
    places, newer, older = np.empty((end - start, 2), U64), U64(0), U64(0)
    for t in range(max(0, start - SEEDS[0]), end):
        if t >= start:
            long = (older * U64(0xD6E8FEB86659FD93) >> U64(7)) + newer
            places[t - start, 0] = (long ^ long >> U64(29)) * U64(0x9E3779B97F4A7C15) >> shift
            places[t - start, 1] = (newer << U64(64 - 8 * SEEDS[1]) >> U64(8)) * U64(
                0x9E3779B97F4A7C15
            ) >> shift
        newer, older = newer << U64(8) | U64(data[t]), older << U64(8) | newer >> U64(56)
    return places


@kernel
def _predict(
    data: Ints,
    start: int,
    places: Ints,
    latest: Ints,
    probabilities: Ints,
    state: Ints,
    stretch_table: Ints,
    stretched: Ints,
    states: Ints,
) -> None:
    """A match outlives a few wrong bytes, as where one number in a repeated line has changed."""
    match, length, n_misses = state
    for t in range(len(places)):
        here = start + t
        for seed in range(2):
            prefetch(latest, places[min(t + 16, len(places) - 1), seed])
            earlier, n = np.int64(latest[places[t, seed]]), 0
            latest[places[t, seed]] = here
            # The other seed may just have put this very position in the same place.
            if length < SEEDS[seed] and earlier != match and earlier < here:
                while (
                    n < min(int(earlier), LONGEST_COUNTED)
                    and data[earlier - n - 1] == data[here - n - 1]
                ):
                    n += 1
                if n >= SEEDS[seed]:
                    match, length, n_misses = earlier, n, 0
        byte, expected = U64(data[here]), U64(data[match])
        kind = 2 * (4 * length + min(n_misses, 3))
        strength = (
            1 if length < 7 else 2 + (length > 9) + (length > 15) + (length > 31) + (length > 62)
        )
        is_alive = match > 0
        for i in range(8):
            bit, guess = byte >> U64(7 - i) & U64(1), expected >> U64(7 - i) & U64(1)
            stretched[8 * t + i] = states[8 * t + i] = 0
            if is_alive:
                entry = probabilities[U64(kind) + guess]
                stretched[8 * t + i], states[8 * t + i] = (
                    stretch_table[stretch_index(entry)],
                    strength,
                )
                probabilities[U64(kind) + guess] = learn(entry, bit)
                is_alive = bit == guess
        if match:
            length = min(length + 1, LONGEST_COUNTED) if is_alive else 0
            n_misses = 0 if length > 16 else n_misses + (not is_alive)
            match = match + 1 if n_misses <= MOST_MISSES else 0
    state[0], state[1], state[2] = match, length, n_misses
