"""Texts as symbols for the index: bytes, characters, words or subwords."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from entrolab.arrays import Ints, Mask
from entrolab.corpora.text import Text, is_space
from entrolab.estimator import Context

from ...compiled import even_ranges, kernel
from ...subwords import Subwords, Tokens
from .strings import BOUNDARY, LINE_END, Strings, intern, merge

CHUNK_BYTES = 1 << 23

_WORD_END = re.compile(rb"(?<=\S)\s")

Chunk = tuple[Text, int, int]
Pieces = tuple[Ints, Ints]  # Starts and lengths in a text.


@dataclass(frozen=True, eq=False)
class Units:
    """Several texts end to end, with BOUNDARY before each document or sentence."""

    symbols: Ints
    vocabulary: Strings
    starts: list[int]
    """Where each text's symbols begin."""
    closed: bool = False
    """The vocabulary is the whole alphabet, whether or not all of it occurs."""
    gaps: "Units | None" = None
    """For sentences: the whitespace before each symbol. A line end's includes the line feed."""
    encoded: Sequence[Tokens] = ()
    """For subwords: each text's tokens."""

    @property
    def last_start(self) -> int:
        return self.starts[-1]

    @property
    def tokens(self) -> Tokens | None:
        """Those of the last text."""
        return self.encoded[-1] if self.encoded else None

    def rotated(self, n_texts: int) -> "Units":
        """Return the units of the same texts, with the first `n_texts` moved to the end."""
        n, shift = len(self.symbols), [*self.starts, 0][n_texts]
        return replace(
            self,
            symbols=np.roll(self.symbols, -shift),
            starts=sorted((start - shift) % n for start in self.starts),
            gaps=self.gaps and self.gaps.rotated(n_texts),
            encoded=[*self.encoded[n_texts:], *self.encoded[:n_texts]],
        )


def occurring(symbols: Ints, n_vocabulary: int) -> Mask:
    present = np.zeros(n_vocabulary, np.bool_)
    _mark(symbols, present)
    return present


def byte_units(texts: Sequence[Text], alphabet: bytes | None, context: Context) -> Units:
    """The bytes that occur get the lowest numbers, so that they pack tightly."""
    chunks = _chunks(texts, lambda text, offset: offset, context)
    seen = np.any(context.map(lambda c: occurring(c[0].array[c[1] : c[2]], 256), chunks), axis=0)
    values = [*np.flatnonzero(seen), *(byte for byte in alphabet or b"" if not seen[byte])]
    numbers = np.cumsum(seen).astype(np.min_scalar_type(seen.sum()))
    starts = np.cumsum([0, *(len(text) + text.n_documents for text in texts)])
    symbols = np.zeros(starts[-1], numbers.dtype)

    def translate(job: tuple[Text, int, tuple[int, int]]) -> None:
        text, start, (first, last) = job
        document = int(np.searchsorted(text.edges, first, "right")) - 1
        _translate(text.array, text.edges, document, first, last, numbers, symbols[start:])

    jobs = zip(texts, starts.tolist(), strict=False)
    parts = [(t, start, r) for t, start in jobs for r in even_ranges(len(t), context.threads)]
    context.map(translate, parts)
    vocabulary = Strings.of([b"", *(bytes([value]) for value in values)])
    return Units(symbols, vocabulary, starts[:-1].tolist(), closed=alphabet is not None)


def char_units(texts: Sequence[Text], alphabet: bytes | None, context: Context) -> Units:
    """A character is a byte with its UTF-8 continuation bytes, or in binary text any byte."""
    if texts[-1].is_binary or all(text.data.isascii() for text in texts):
        return byte_units(texts, alphabet, context)

    def next_char(text: Text, offset: int) -> int:
        while offset < len(text) and text.data[offset] & 0xC0 == 0x80:
            offset += 1
        return offset

    chunks = _chunks(texts, next_char, context)
    parts = context.map(lambda chunk: intern(chunk[0].array, *_cut(_cut_chars, chunk)), chunks)
    return _joined(chunks, parts, context)


def word_units(texts: Sequence[Text], line_ends: bool, context: Context) -> Units:
    """Words run across lines, whose ends are symbols only if `line_ends` is set."""
    chunks = _chunks(texts, _next_word_end, context)
    parts = context.map(
        lambda c: intern(c[0].array, *_cut(_cut_words, c, line_ends, False)), chunks
    )
    return _joined(chunks, parts, context)


def sentence_units(texts: Sequence[Text], context: Context) -> Units:
    """Each line is a sentence: BOUNDARY, its words, LINE_END."""

    def read(chunk: Chunk) -> tuple[tuple[Ints, Strings], tuple[Ints, Strings]]:
        starts, lengths = _cut(_cut_words, chunk, True, True)
        gap_starts = np.concatenate([[chunk[1]], starts + np.maximum(lengths, 0)])[:-1]
        data = chunk[0].array
        return intern(data, starts, lengths), intern(data, gap_starts, starts - gap_starts)

    chunks = _chunks(texts, _next_word_end, context)
    words, gaps = zip(*context.map(read, chunks), strict=True)
    return replace(_joined(chunks, words, context), gaps=_joined(chunks, gaps, context))


def subword_units(texts: Sequence[Text], subwords: Subwords) -> Units:
    encoded = [subwords.encode(text) for text in texts]
    parts = [np.insert(t.ids.astype(np.uint32) + 1, t.edges[:-1], BOUNDARY) for t in encoded]
    vocabulary = Strings.of([b"", *(name.encode() for name in subwords.names)])
    starts = np.cumsum([0, *map(len, parts[:-1])]).tolist()
    return Units(np.concatenate(parts), vocabulary, starts, closed=True, encoded=encoded)


def _next_word_end(text: Text, offset: int) -> int:
    found = _WORD_END.search(text.data, offset)
    return found.start() if found else len(text)


def _chunks(
    texts: Sequence[Text], next_cut: Callable[[Text, int], int], context: Context
) -> list[Chunk]:
    chunks = []
    for text in texts:
        n_chunks = context.threads * (len(text) // (CHUNK_BYTES * context.threads) + 1)
        cuts = [0]
        for _, offset in even_ranges(len(text), n_chunks):
            if offset > cuts[-1]:
                cuts.append(next_cut(text, offset))
        if (ends := text.prompt_ends) is not None:  # A prompt's last word ends with it.
            is_inside_word = ~is_space(text.array[ends - 1]) & ~is_space(text.array[ends])
            cuts = np.union1d(cuts, ends[is_inside_word]).tolist()
        chunks += [(text, start, end) for start, end in pairwise(cuts)]
    return chunks


def _cut(cutter: Callable[..., int], chunk: Chunk, *options: bool) -> Pieces:
    text, start, end = chunk
    first, last = np.searchsorted(text.edges, [start, end]).tolist()
    most = 2 * (end - start + last - first + 1)  # Only what is used takes up memory.
    starts, lengths = np.empty(most, np.int64), np.empty(most, np.int64)
    n = cutter(text.array, text.edges[first:], start, end, starts, lengths, *options)
    return starts[:n], lengths[:n]


def _joined(chunks: list[Chunk], parts: Sequence[tuple[Ints, Strings]], context: Context) -> Units:
    renumbering, vocabulary = merge([part[1] for part in parts])
    edges = np.cumsum([0, *(len(part[0]) for part in parts)])
    symbols = np.empty(edges[-1], np.min_scalar_type(len(vocabulary)))

    def renumber(i: int) -> None:
        symbols[edges[i] : edges[i + 1]] = renumbering[i][parts[i][0]]

    context.map(renumber, range(len(parts)))
    starts = [int(edges[i]) for i, (_, start, _) in enumerate(chunks) if start == 0]
    return Units(symbols, vocabulary, starts)


@kernel
def _mark(symbols: Ints, present: Mask) -> None:
    for symbol in symbols:
        present[symbol] = True


@kernel
def _translate(
    data: Ints, edges: Ints, document: int, start: int, end: int, numbers: Ints, symbols: Ints
) -> None:
    """Leave one place free before each document."""
    while start < end:
        stop = min(end, edges[document + 1])
        document += 1
        source, target = data[start:stop], symbols[start + document :]
        for i in range(len(source)):
            target[i] = numbers[source[i]]
        start = stop


@kernel
def _cut_chars(data: Ints, edges: Ints, start: int, end: int, starts: Ints, lengths: Ints) -> int:
    n = document = 0
    for i in range(start, end):
        opens = i == edges[document]
        if opens:
            document += 1
            starts[n], lengths[n] = i, -BOUNDARY
            n += 1
        if opens or data[i] & 0xC0 != 0x80:
            starts[n], lengths[n] = i, 1
            n += 1
        else:
            lengths[n - 1] += 1
    return n


@kernel
def _is_space(byte: int) -> np.bool_:
    return (byte == 0x20) | (np.uint8(byte - 9) < 5)


@kernel
def _cut_words(
    data: Ints,
    edges: Ints,
    start: int,
    end: int,
    starts: Ints,
    lengths: Ints,
    line_ends: bool,
    sentences: bool,
) -> int:
    """A chunk begins where a word or a document has just ended."""
    n = document = 0
    i = start
    while i < end:
        opens = i == edges[document]
        document += opens
        if opens or (sentences and i > start):
            starts[n], lengths[n] = i, -BOUNDARY
            n += 1
        stop = min(end, edges[document])
        while i < stop and data[i] != 0x0A:
            if _is_space(data[i]):
                i += 1
                continue
            starts[n] = i
            while i < stop and not _is_space(data[i]):
                i += 1
            lengths[n] = i - starts[n]
            n += 1
        at_line_feed = i < stop
        i += at_line_feed
        if (line_ends and at_line_feed) or (sentences and i == edges[document]):
            starts[n], lengths[n] = i, -LINE_END
            n += 1
    return n
