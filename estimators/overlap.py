"""How much of a test text occurs verbatim in the training text."""

from typing import NamedTuple

import numpy as np

from entrolab.arrays import Ints, Mask
from entrolab.corpora.text import Text
from entrolab.estimator import Context

from .compiled import even_ranges, kernel

PIECE_BYTES = 64

U64 = np.uint64
_BASE = U64(0x9E3779B97F4A7C15)


class _Wanted(NamedTuple):
    """Sorted distinct hashes. A bitmap of their top bits turns nearly all others away at once."""

    hashes: Ints
    bitmap: Ints
    shift: np.uint64
    found: Mask

    @classmethod
    def of(cls, hashes: Ints) -> tuple["_Wanted", Ints]:
        """Return the table, and the place of each of these hashes in it."""
        distinct, places = np.unique(hashes, return_inverse=True)
        n_bits = len(distinct).bit_length() + 6
        likely = np.zeros(1 << n_bits, np.bool_)
        likely[distinct >> U64(64 - n_bits)] = True
        bitmap = np.packbits(likely, bitorder="little")
        return cls(distinct, bitmap, U64(64 - n_bits), np.zeros(len(distinct), np.bool_)), places


def train_overlap(train: Text, test: Text, context: Context) -> float:
    """Return the share of the test text's bytes that lie in a repeat of the training text.

    A repeat is one of the test text's consecutive 64-byte pieces, found anywhere, or one of its
    lines that is a whole line there too. The edge of a document ends a line.
    """
    width = min(PIECE_BYTES, len(test))
    powers = np.cumprod(np.full(width + 1, _BASE))[::-1].copy()
    whole_pieces = test.array[: len(test) // width * width].reshape(-1, width)
    hashes = [
        np.einsum("ij,j->i", part, powers[1:]) for part in (whole_pieces, test.array[None, -width:])
    ]
    pieces, piece_places = _Wanted.of(np.concatenate(hashes))
    line_hashes, line_lengths = _lines(test, 0, len(test))
    lines, line_places = _Wanted.of(line_hashes)

    def search(part: tuple[int, int]) -> None:
        start, end = part
        _mark_pieces(train.array[start : end + width - 1], width, powers[0], *pieces)
        _mark_hashes(_lines(train, start, end)[0], *lines)

    n_parts = context.threads * (len(train) // (context.threads << 22) + 1)
    context.map(search, even_ranges(len(train), n_parts))
    is_repeated = np.repeat(lines.found[line_places], line_lengths)
    is_repeated[: whole_pieces.size].reshape(-1, width)[pieces.found[piece_places[:-1]]] = True
    is_repeated[-width:] |= pieces.found[piece_places[-1]]
    if test.prompt_ends is not None:
        is_repeated = is_repeated[test.is_paid(np.arange(1, len(test) + 1))]
    return float(np.count_nonzero(is_repeated) / len(is_repeated))


def _lines(text: Text, start: int, end: int) -> tuple[Ints, Ints]:
    """Return the hash and the length of each line that begins in this range."""
    document = int(np.searchsorted(text.edges, start, "right"))
    hashes, lengths = np.empty(end - start, U64), np.empty(end - start, np.int64)
    n = _hash_lines(text.array, text.edges[document - 1 :], start, end, hashes, lengths)
    return hashes[:n], lengths[:n]


@kernel
def _hash_lines(data: Ints, edges: Ints, start: int, end: int, hashes: Ints, lengths: Ints) -> int:
    at, document, n = start, 1, 0
    while edges[0] < at < min(end, edges[1]) and data[at - 1] != 0x0A:
        at += 1
    while at < end:
        document += at == edges[document]
        first, stop, value = at, edges[document], U64(1)
        while at < stop and data[U64(at)] != 0x0A:
            value = value * U64(257) + U64(data[U64(at)])
            at += 1
        at += at < stop
        hashes[n], lengths[n] = (value ^ value >> U64(29)) * _BASE, at - first
        n += 1
    return n


@kernel
def _mark(value: np.uint64, hashes: Ints, found: Mask) -> None:
    low, high = 0, len(hashes) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if hashes[middle] < value else (low, middle)
    if hashes[low] == value:
        found[low] = True


@kernel
def _mark_hashes(values: Ints, hashes: Ints, bitmap: Ints, shift: np.uint64, found: Mask) -> None:
    for value in values:
        if bitmap[value >> shift >> U64(3)] >> (value >> shift & U64(7)) & U64(1):
            _mark(value, hashes, found)


@kernel
def _mark_pieces(
    data: Ints,
    width: int,
    oldest_power: np.uint64,
    hashes: Ints,
    bitmap: Ints,
    shift: np.uint64,
    found: Mask,
) -> None:
    rolling, looked_up = U64(0), U64(1)
    for i in range(len(data)):
        leaving = U64(data[U64(i - width)] if i >= width else 0)
        rolling = rolling * _BASE + (U64(data[i]) * _BASE - leaving * oldest_power)
        top = rolling >> shift
        is_likely = bitmap[top >> U64(3)] >> (top & U64(7)) & U64(1)
        if is_likely and i >= width - 1 and rolling != looked_up:  # A long run repeats one hash.
            looked_up = rolling
            _mark(rolling, hashes, found)
