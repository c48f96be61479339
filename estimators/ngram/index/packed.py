"""Symbols packed into bits, the first in the highest, so that one load reads several."""

from dataclasses import dataclass

import numpy as np

from entrolab.arrays import Ints
from entrolab.estimator import Context

from ...compiled import AHEAD, even_ranges, kernel, prefetch

U64 = np.uint64
_SPARE_WORDS = 16  # Zeros, which a read near the end runs into.


@dataclass(frozen=True, eq=False)
class Packed:
    """Symbol k of the suffix at position i starts at bit `i * stride + (k - skipped) * width`."""

    words: Ints
    width: int
    stride: int
    skipped: int = 0

    @classmethod
    def of(cls, symbols: Ints, context: Context) -> "Packed":
        width = max(1, int(symbols.max()).bit_length())
        words = np.zeros(len(symbols) * width // 64 + _SPARE_WORDS, U64)
        parts = even_ranges(len(symbols), context.threads, multiple=64)
        context.map(lambda part: _pack(symbols, *part, width, words), parts)
        return cls(words, width, stride=width)

    def offset(self, depth: int) -> int:
        return (depth - self.skipped) * self.width

    def excerpts(self, positions: Ints, depth: int, n_words: int) -> "Packed":
        """A compact copy of these suffixes from `depth` on, in which they are numbered from 0."""
        words = np.zeros(len(positions) * n_words + 1, U64)
        _copy(self.words, self.stride, self.offset(depth), positions, n_words, words)
        return Packed(words, self.width, 64 * n_words, depth)


@kernel
def peek(words: Ints, bit: int, n_bits: int) -> np.uint64:
    at, offset = U64(bit) >> U64(6), U64(bit) & U64(63)
    word = (words[at] << offset) | (words[at + U64(1)] >> U64(1) >> (U64(63) - offset))
    return word >> U64(64 - n_bits)


@kernel
def _pack(symbols: Ints, start: int, end: int, width: int, words: Ints) -> None:
    at = start * width // 64
    word, free = U64(0), 64
    for symbol in symbols[start:end]:
        free -= width
        if free <= 0:
            words[at] = word | (U64(symbol) >> U64(-free))
            at += 1
            free += 64
            word = (U64(symbol) << U64(1)) << U64(free - 1)
        else:
            word |= U64(symbol) << U64(free)
    if free < 64:
        words[at] = word


@kernel
def _copy(words: Ints, stride: int, offset: int, positions: Ints, n_words: int, copy: Ints) -> None:
    for i in range(len(positions)):
        coming = U64(positions[U64(min(i + AHEAD, len(positions) - 1))] * stride + offset) >> U64(6)
        prefetch(words, coming)
        prefetch(words, coming + U64(n_words))
        for k in range(n_words):
            copy[U64(i * n_words + k)] = peek(words, positions[i] * stride + offset + 64 * k, 64)
