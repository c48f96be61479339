"""A text: documents end to end in one buffer. It supplies every denominator."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from entrolab.arrays import Ints, Mask
from entrolab.errors import EntrolabError

CHUNK_BYTES = 1 << 18  # Small enough for a chunk's masks to stay in the cache.
N_SAMPLES = 64
MAX_CUT_CHARACTER_BYTES = 6  # A split that is cut by bytes may begin and end inside a character.


class Turn(NamedTuple):
    """Text that is given but not paid for, and then the next `n_paid` bytes of a document."""

    role: str
    """That of a chat's message. A plain prompt has none."""
    given: bytes
    n_paid: int | None
    """None for a message that is only given."""


@dataclass(frozen=True, eq=False, repr=False)
class Text:
    """Document i is `data[edges[i]:edges[i + 1]]`. Empty documents are held apart."""

    data: bytes
    edges: Ints
    metadata: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Fields such as a year or a domain, each with a value for every document."""
    places: Ints | None = None
    """Each document's position among the user's rows, where that is not its index."""
    empty: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)
    """The fields of each empty document, by its position."""
    turns: Sequence[tuple[Turn, ...]] | None = None
    """For each document its prompt or its chat. `data` holds only what is paid for."""
    prompt_ends: Ints | None = None
    """Set where `data` holds each document's prompt too. No unit may cross these offsets."""

    @classmethod
    def of(
        cls,
        documents: Iterable[bytes],
        metadata: Mapping[str, Sequence[Any]] | None = None,
        turns: Sequence[tuple[Turn, ...]] | None = None,
    ) -> "Text":
        listed = list(documents)
        edges = np.zeros(len(listed) + 1, np.int64)
        return cls(b"", edges, metadata or {}, turns=turns).with_documents(listed)

    def with_documents(self, documents: Sequence[bytes]) -> "Text":
        """Return a text with these documents in place of its own, each in the same position."""
        lengths = np.fromiter(map(len, documents), np.int64, len(documents))
        edges = np.concatenate([[0], np.cumsum(lengths[lengths > 0])])
        text = replace(self, data=b"".join(documents), edges=edges)
        if any(len(values) != len(documents) for values in self.metadata.values()):
            raise ValueError("Each field needs a value for every document.")
        if lengths.all():
            return text
        kept, positions = np.flatnonzero(lengths).tolist(), self.positions
        emptied = {
            int(positions[i]): {name: values[i] for name, values in self.metadata.items()}
            for i in np.flatnonzero(lengths == 0).tolist()
        }
        fields = {name: [values[i] for i in kept] for name, values in self.metadata.items()}
        turns = self.turns and [self.turns[i] for i in kept]
        empty = {**self.empty, **emptied}
        return replace(text, metadata=fields, places=positions[kept], empty=empty, turns=turns)

    @classmethod
    def joined(cls, texts: Sequence["Text"]) -> "Text":
        """Return the texts end to end. Each one's positions follow those of the one before."""
        names = dict.fromkeys(name for text in texts for name in text.metadata)
        fields = {
            name: [v for t in texts for v in t.metadata.get(name, [None] * t.n_documents)]
            for name in names
        }
        edges, positions = [np.zeros(1, np.int64)], []
        empty: dict[int, Mapping[str, Any]] = {}
        n_bytes = n_rows = 0
        for text in texts:
            edges.append(text.edges[1:] + n_bytes)
            positions.append(text.positions + n_rows)
            empty |= {position + n_rows: values for position, values in text.empty.items()}
            n_bytes, n_rows = n_bytes + len(text), n_rows + text.n_documents + len(text.empty)
        data = b"".join(text.data for text in texts)
        turns = [own for text in texts for own in text.turns or ()]
        if 0 < len(turns) < sum(text.n_documents for text in texts):
            raise EntrolabError("Either every split holds chats or none does.")
        places = np.concatenate(positions)
        return cls(data, np.concatenate(edges), fields, places, empty, turns or None)

    def __len__(self) -> int:
        return len(self.data)

    def __repr__(self) -> str:
        return f"Text({len(self):,} bytes in {self.n_documents:,} documents)"

    @property
    def n_documents(self) -> int:
        return len(self.edges) - 1

    @property
    def positions(self) -> Ints:
        return np.arange(self.n_documents) if self.places is None else self.places

    @property
    def array(self) -> Ints:
        return np.frombuffer(self.data, np.uint8)

    @cached_property
    def sha256(self) -> str:
        """The digest that `sha256sum` prints for one document. It covers any edges and prompts."""
        digest = hashlib.sha256(self.data)
        digest.update(self.edges[1:-1].astype("<i8").tobytes())
        for turns in self.turns or ():
            digest.update(repr([tuple(turn) for turn in turns]).encode())
        return digest.hexdigest()

    @property
    def is_chat(self) -> bool:
        return bool(self.turns and self.turns[0][0].role)

    def document_of(self, ends: Ints) -> Ints:
        """Return the index of the document in which each span with these ends lies."""
        return np.searchsorted(self.edges[1:], ends)

    def is_paid(self, ends: Ints) -> Mask:
        """Return which of the spans with these ends are no part of a prompt."""
        if self.prompt_ends is None:
            return np.ones(len(ends), np.bool_)
        return ends > self.prompt_ends[self.document_of(ends)]

    @cached_property
    def _word_edges(self) -> Ints:
        """A word ends with its document, its prompt, or in a chat its turn."""
        if self.prompt_ends is not None:
            return np.union1d(self.edges, self.prompt_ends)
        if not self.is_chat:
            return self.edges
        return np.cumsum([0, *(turn.n_paid or 0 for turns in self.turns or () for turn in turns)])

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
        positions, stop = self.positions, first + len(edges) - 1
        # An empty document goes with the one before it.
        lowest = positions[first] if 0 < start < len(self) else -1
        highest = positions[stop] if stop < len(positions) else math.inf
        empty = {at: values for at, values in self.empty.items() if lowest < at < highest}
        turns = self.turns and [
            _clipped(self.turns[i], start - self.edges[i], end - self.edges[i])
            for i in range(first, stop)
        ]
        return Text(
            self.data[start:end], edges - start, fields, positions[first:stop], empty, turns
        )

    def samples(self, n_bytes: int) -> list[bytes]:
        """Return stretches of about this length, spread evenly through the text."""
        starts = range(0, len(self), max(n_bytes, len(self) // N_SAMPLES))
        cuts = ((self.char_boundary(at), self.char_boundary(at + n_bytes)) for at in starts)
        return [self.data[start:end] for start, end in cuts]

    @cached_property
    def is_binary(self) -> bool:
        """Whether most of its bytes beyond ASCII are no UTF-8. Each byte is then a character."""
        sample = b"".join(self.samples(1 << 14))
        n_invalid = len(sample) - len(sample.decode(errors="ignore").encode())
        n_beyond_ascii = np.count_nonzero(np.frombuffer(sample, np.int8) < 0)
        return bool(n_invalid > max(MAX_CUT_CHARACTER_BYTES, n_beyond_ascii / 2))

    def char_boundary(self, offset: int) -> int:
        """Return the first offset from this one on that is not inside a UTF-8 character."""
        limit = min(offset + 3, len(self))
        while offset < limit and self.data[offset] & 0xC0 == 0x80:
            offset += 1
        return offset

    def sizes(self, edges: Ints, line_end_is_word: bool) -> Ints:
        """Return rows of the bytes, characters and words between consecutive edges.

        A character is a byte that is no UTF-8 continuation byte, unless the text is binary. A word
        is a run between ASCII whitespace, and is counted where it begins.
        """
        counts_before = np.zeros((2, len(edges)), np.int64)
        totals = [0, 0]
        for start in range(0, len(self), CHUNK_BYTES):
            chunk = self.array[start : start + CHUNK_BYTES]
            space = is_space(chunk)
            after_space = np.concatenate([is_space(self.array[[start - 1]]), space[:-1]])
            first, last = np.searchsorted(self._word_edges, [start, start + len(chunk)])
            after_space[self._word_edges[first:last] - start] = True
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
        return np.stack(
            [np.diff(edges), np.diff(edges) - n_continuations * (not self.is_binary), n_words]
        )

    def words(self) -> tuple[Ints, Ints]:
        """Return where each run between ASCII whitespace starts and ends."""
        inside = ~is_space(self.array)
        joined = np.concatenate([[False], inside[:-1] & inside[1:], [False]])
        joined[self._word_edges] = False
        return np.flatnonzero(inside & ~joined[:-1]), np.flatnonzero(inside & ~joined[1:]) + 1


def _clipped(turns: tuple[Turn, ...], start: int, end: int) -> tuple[Turn, ...]:
    """Return the turns of the part of a document from `start` to `end`."""
    kept, at = [], 0
    for turn in turns:
        n_inside = int(min(at + (turn.n_paid or 0), end) - max(at, start))
        if not turn.n_paid or n_inside > 0:
            kept.append(turn._replace(n_paid=turn.n_paid and n_inside))
        at += turn.n_paid or 0
    return tuple(kept)


def is_space(data: Ints) -> Mask:
    """Return a mask of space, tab, line feed, vertical tab, form feed and carriage return."""
    return (data == 0x20) | (data - np.uint8(9) < 5)
