"""A text: documents end to end in one buffer. It supplies every denominator."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from entrolab.arrays import Ints, Mask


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
        """What `sha256sum` prints for one document. For more, it covers their edges too."""
        digest = hashlib.sha256(self.data)
        digest.update(self.edges[1:-1].astype("<i8").tobytes())
        return digest.hexdigest()

    def documents(self) -> Iterator[bytes]:
        return (self.data[start:end] for start, end in pairwise(self.edges.tolist()))

    def part(self, start: int, end: int) -> "Text":
        inner = self.edges[(self.edges > start) & (self.edges < end)]
        edges = np.concatenate([[start], inner, [end]]) if end > start else np.array([start])
        first = int(np.searchsorted(self.edges, start, "right")) - 1
        fields = {name: v[first : first + len(edges) - 1] for name, v in self.metadata.items()}
        return Text(self.data[start:end], edges - start, fields)

    def char_boundary(self, offset: int) -> int:
        """The first offset from this one on that is not inside a UTF-8 character."""
        limit = min(offset + 3, len(self))
        while offset < limit and self.data[offset] & 0xC0 == 0x80:
            offset += 1
        return offset

    def count_chars(self, start: int, end: int) -> int:
        """Bytes that are not UTF-8 continuation bytes."""
        return int(np.count_nonzero(self.array[start:end].view(np.int8) >= -0x40))

    def count_words(self, start: int, end: int, line_end_is_word: bool) -> int:
        """Runs between ASCII whitespace that begin in this range."""
        piece = self.array[start:end]
        space = is_space(piece)
        after_space = np.concatenate([is_space(self.array[[start - 1]]), space[:-1]])
        first, last = np.searchsorted(self.edges, [start, end])
        after_space[self.edges[first:last] - start] = True
        n_line_ends = np.count_nonzero(piece == 0x0A) if line_end_is_word else 0
        return int(np.count_nonzero(after_space & ~space) + n_line_ends)

    def words(self) -> tuple[Ints, Ints]:
        """Where each run between ASCII whitespace starts and ends."""
        inside = ~is_space(self.array)
        joined = np.concatenate([[False], inside[:-1] & inside[1:], [False]])
        joined[self.edges] = False
        return np.flatnonzero(inside & ~joined[:-1]), np.flatnonzero(inside & ~joined[1:]) + 1


def is_space(data: Ints) -> Mask:
    """Space, tab, line feed, vertical tab, form feed and carriage return."""
    return (data == 0x20) | (data - np.uint8(9) < 5)
