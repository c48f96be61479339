"""What each predictor of the byte model looks at: a hash for each byte, of what came before it."""

import numpy as np

from entrolab.arrays import Ints

from ...compiled import kernel

U64 = np.uint64
MOST_SLOT_BITS = (13, 18, 21, 30, 30, 30, 8, 22, 30, 30, 20, 20, 20, 20, 30)
"""For each context below: more slots than this it could hardly fill."""
N_ORDERS = 6  # The first contexts are ever longer runs of bytes.


class Contexts:
    def __init__(self) -> None:
        self.state = np.zeros(9, U64)
        self.followers = np.zeros(1 << 16, np.uint16)

    def hashes(self, chunk: Ints) -> Ints:
        found = np.empty((len(MOST_SLOT_BITS), len(chunk)), U64)
        _hash(chunk, self.state, self.followers, found)
        return found


@kernel
def _join(first: np.uint64, second: np.uint64) -> np.uint64:
    mixed = (first + U64(1)) * U64(0x9E3779B97F4A7C15)
    return (mixed ^ mixed >> U64(31)) + second


@kernel
def _hash(chunk: Ints, state: Ints, followers: Ints, found: Ints) -> None:
    """Any byte beyond ASCII counts as a letter, so words are found in every spaced script."""
    recent, word, last, before, column, opener, marks, brackets, shapes = state
    for t in range(len(chunk)):
        one, two = recent & U64(0xFF), recent & U64(0xFFFF)
        found[0, t], found[1, t], found[2, t] = one, two, recent & U64(0xFFFFFF)
        found[3, t], found[4, t] = recent & U64(0xFFFFFFFF), recent & U64(0xFFFFFFFFFFFF)
        found[5, t], found[6, t] = recent, 0
        here = _join(word, U64(0) if word else one)
        found[7, t], found[8, t], found[9, t] = here, _join(last, here), _join(before, here)
        found[10, t] = min(column, U64(100)) << U64(16) | opener << U64(8) | shapes & U64(0xFF)
        found[11, t] = (brackets & U64(0xFF)) << U64(16) | two
        found[12, t] = U64(followers[two]) << U64(8) | one
        found[13, t] = (marks & U64(0xFFFFFF)) << U64(8) | shapes & U64(0xFF)
        found[14, t] = _join(_join(before, last), here)

        byte = U64(chunk[t])
        followers[two] = U64(followers[two]) << U64(8) | byte
        recent = recent << U64(8) | byte
        is_upper, is_digit = 65 <= byte <= 90, 48 <= byte <= 57
        is_lower = 97 <= byte <= 122 or byte >= 128
        if is_upper or is_lower or is_digit:
            word = _join(word, byte | U64(32 * is_upper))
        else:
            if word:
                word, last, before = U64(0), word, last
            if byte != 32:
                marks = marks << U64(8) | byte
        shape = U64(97 if is_lower else 65 if is_upper else 48 if is_digit else chunk[t])
        shapes = shapes << U64(8) | shape
        opener = shape if column == 0 else opener
        column = U64(0) if byte == 10 else column + U64(1)
        if byte in (40, 60, 91, 123):
            brackets = brackets << U64(8) | byte
        elif byte in (41, 62, 93, 125):
            brackets >>= U64(8)
        elif byte == 34:
            is_open = brackets & U64(0xFF) == byte
            brackets = brackets >> U64(8) if is_open else brackets << U64(8) | byte
    for i, value in enumerate(
        (recent, word, last, before, column, opener, marks, brackets, shapes)
    ):
        state[i] = value
