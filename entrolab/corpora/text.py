"""A text: documents end to end in one buffer. It supplies every denominator."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from entrolab.arrays import Ints, Mask

CHUNK_BYTES = 1 << 18  # Small enough for a chunk's masks to stay in the cache.


@dataclass(frozen=True, eq=False, repr=False)
class Text:
    """Document i is `data[edges[i]:edges[i + 1]]`. No document is empty."""

    data: bytes
    edges: Ints
    metadata: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Fields such as a year or a domain, each with a value for every document."""

    @classmethod
    def of(
        cls, documents: Iterable[bytes], metadata: Mapping[str, Sequence[Any]] | None = None
    ) -> "Text":
        listed = list(documents)
        kept = [document for document in listed if document]
        fields = {
            name: [value for value, document in zip(values, listed, strict=True) if document]
            for name, values in (metadata or {}).items()
        }
        return cls(b"".join(kept), np.cumsum([0, *map(len, kept)], dtype=np.int64), fields)

    @classmethod
    def joined(cls, texts: Sequence["Text"]) -> "Text":
        names = dict.fromkeys(name for text in texts for name in text.metadata)
        fields = {
            name: [v for t in texts for v in t.metadata.get(name, [None] * t.n_documents)]
            for name in names
        }
        return cls.of((document for text in texts for document in text.documents()), fields)

    def __len__(self) -> int:
        return len(self.data)

    def __repr__(self) -> str:
        return f"Text({len(self):,} bytes in {self.n_documents:,} documents)"

    @property
    def n_documents(self) -> int:
        return len(self.edges) - 1

    @property
    def array(self) -> Ints:
        return np.frombuffer(self.data, np.uint8)

    @cached_property
    def sha256(self) -> str:
        """The digest that `sha256sum` prints for one document. For more, it covers the edges."""
        digest = hashlib.sha256(self.data)
        digest.update(self.edges[1:-1].astype("<i8").tobytes())
        return digest.hexdigest()

    @property
    def tag(self) -> str:
        """A short name for exactly this text, which no spreadsheet takes for a number."""
        return f"text {self.sha256[:16]}"

    def documents(self) -> Iterator[bytes]:
        return (self.data[start:end] for start, end in pairwise(self.edges.tolist()))

    def part(self, start: int, end: int) -> "Text":
        inner = self.edges[(self.edges > start) & (self.edges < end)]
        edges = np.concatenate([[start], inner, [end]]) if end > start else np.array([start])
        first = int(np.searchsorted(self.edges, start, "right")) - 1
        fields = {name: v[first : first + len(edges) - 1] for name, v in self.metadata.items()}
        return Text(self.data[start:end], edges - start, fields)

    def char_boundary(self, offset: int) -> int:
        """Return the first offset from this one on that is not inside a UTF-8 character."""
        limit = min(offset + 3, len(self))
        while offset < limit and self.data[offset] & 0xC0 == 0x80:
            offset += 1
        return offset

    def sizes(self, edges: Ints, line_end_is_word: bool) -> Ints:
        """Return rows of the bytes, characters and words between consecutive edges.

        A character is a byte that is no UTF-8 continuation byte. A word is a run between ASCII
        whitespace, and is counted where it begins.
        """
        counts_before = np.zeros((2, len(edges)), np.int64)
        totals = [0, 0]
        for start in range(0, len(self), CHUNK_BYTES):
            chunk = self.array[start : start + CHUNK_BYTES]
            space = is_space(chunk)
            after_space = np.concatenate([is_space(self.array[[start - 1]]), space[:-1]])
            first, last = np.searchsorted(self.edges, [start, start + len(chunk)])
            after_space[self.edges[first:last] - start] = True
            starts_word = after_space & ~space
            if line_end_is_word:
                starts_word |= chunk == 0x0A
            inside = slice(*np.searchsorted(edges, [start, start + len(chunk)], "right"))
            for row, mask in enumerate((chunk.view(np.int8) < -0x40, starts_word)):
                if inside.stop > inside.start:
                    found = np.searchsorted(np.flatnonzero(mask), edges[inside] - start)
                    counts_before[row, inside] = totals[row] + found
                totals[row] += int(np.count_nonzero(mask))
        n_continuations, n_words = np.diff(counts_before)
        return np.stack([np.diff(edges), np.diff(edges) - n_continuations, n_words])

    def words(self) -> tuple[Ints, Ints]:
        """Return where each run between ASCII whitespace starts and ends."""
        inside = ~is_space(self.array)
        joined = np.concatenate([[False], inside[:-1] & inside[1:], [False]])
        joined[self.edges] = False
        return np.flatnonzero(inside & ~joined[:-1]), np.flatnonzero(inside & ~joined[1:]) + 1


def is_space(data: Ints) -> Mask:
    """Return a mask of space, tab, line feed, vertical tab, form feed and carriage return."""
    return (data == 0x20) | (data - np.uint8(9) < 5)
