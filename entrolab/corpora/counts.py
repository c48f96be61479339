"""`corpus=counts`: a table of n-grams and their counts, with no running text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from entrolab.arrays import Ints
from entrolab.corpora.alphabets import Alphabet
from entrolab.corpora.files import PathLike, name_of
from entrolab.corpora.readers.opening import DEFAULT_ENCODING, Location
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError, require_choice, require_whole
from entrolab.runtime.digests import digest

if TYPE_CHECKING:
    import pyarrow as pa

LONGEST_LETTER_GRAM = 12


def counts_corpus(
    path: PathLike | None = None,
    items: str | None = None,
    years: list[int] | None = None,
    encoding: str = DEFAULT_ENCODING,
    name: str | None = None,
    column: str | int | None = None,
    count_column: str | int | None = None,
) -> "CountTable":
    if path is None:
        raise EntrolabError("corpus=counts needs corpus.path: a file, a folder or a pattern.")
    if items is not None:
        require_choice("corpus.items", items, ("words", "letters"))
    if years is not None:
        if not isinstance(years, list | tuple) or len(years) != 2:
            raise EntrolabError(f"corpus.years must be [first,last], not {years}.")
        require_whole("The first of corpus.years", years[0], 0, 9999)
        require_whole("The last of corpus.years", years[1], years[0], 9999)
    place, span = Location.of(path), (years[0], years[1]) if years else None
    label = name_of(place, name) + (f" ({span[0]}–{span[1]})" if span else "")
    return CountTable(
        label, place, items, span, encoding or DEFAULT_ENCODING, (column, count_column)
    )


@dataclass(frozen=True, eq=False)
class Grams:
    """Row i is the symbols `symbols[edges[i]:edges[i + 1]]`, and was seen `counts[i]` times."""

    symbols: Ints
    edges: Ints
    counts: Ints
    vocabulary: "pa.Array"
    of_words: bool

    @classmethod
    def of(cls, rows: Any, counts: Ints, of_words: bool) -> "Grams":
        """`rows` is an Arrow array with a list of strings for each row."""
        numbered = rows.flatten().dictionary_encode()
        edges = np.concatenate([[0], np.cumsum(rows.value_lengths().to_numpy())])
        return cls(numbered.indices.to_numpy(), edges, counts, numbered.dictionary, of_words)

    @property
    def lengths(self) -> Ints:
        return np.diff(self.edges)

    @cached_property
    def symbol_counts(self) -> Ints:
        """By symbol: how often it ends one of the shortest rows."""
        rows = self.lengths == self.lengths.min()
        last = self.symbols[self.edges[1:][rows] - 1]
        return np.bincount(last, self.counts[rows], len(self.vocabulary)).astype(np.int64)

    def sizes(self, has_spaces: bool) -> tuple[int, int, int]:
        """Return the bytes, characters and words of the text that was counted."""
        import pyarrow.compute as pc

        n_symbols = int(self.symbol_counts.sum())
        n_bytes, n_chars = (
            int(self.symbol_counts @ length(self.vocabulary).to_numpy().astype(np.int64))
            for length in (pc.binary_length, pc.utf8_length)
        )
        n_words = n_symbols * (self.of_words and has_spaces)
        return n_bytes + n_words, n_chars + n_words, n_words


@dataclass(frozen=True, eq=False)
class CountTable:
    name: str
    path: Location
    items: str | None
    years: tuple[int, int] | None
    encoding: str
    columns: tuple[str | int | None, str | int | None]
    """Those of the items and of the counts, where the user has named them."""
    alphabet: Alphabet = field(default_factory=Alphabet)
    config: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def locations(self) -> Mapping[str, Path]:
        return {"path": self.path.path}

    @property
    def is_repeatable(self) -> bool:
        return not self.path.is_pipe

    @cached_property
    def sha256(self) -> str:
        """The digest of the files, so that a finished job is skipped without parsing them."""
        files = [file.sha256 for file in self.path.files()]
        columns = self.columns if any(self.columns) else ()
        return digest([files, self.items, self.years, self.encoding, *columns])

    @cached_property
    def grams(self) -> Grams:
        import pyarrow.compute as pc

        from entrolab.corpora.readers.count_files import Wanted, characters, read_counts

        alphabet = self.alphabet
        items, counts = read_counts(self.path, Wanted(self.years, self.encoding, *self.columns))
        of_words = self._are_words(pc.utf8_length(items).to_numpy())

        def symbols(strings: Any) -> Any:
            if of_words:
                return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(strings))
            return characters(strings)

        rows = symbols(items)
        if self.items is None and len(sizes := pc.unique(rows.value_lengths())) > 1:
            raise EntrolabError(
                f"{self.path} has items of up to {pc.max(sizes)} words. Set corpus.items=words if "
                "they are n-grams of several lengths, or join the words of each, as in New_York."
            )
        if alphabet.name != "raw":
            spaced = Alphabet("shannon27") if of_words and not alphabet.has_words else alphabet
            before, rows = rows.value_lengths().to_numpy(), symbols(_under(spaced, items))
            lengths = rows.value_lengths().to_numpy()
            if of_words and before.max() == 1:  # `it's` becomes two words, as in running text.
                rows, counts = symbols(rows.flatten()), np.repeat(counts, lengths)
            else:  # Otherwise a row that changes its length is no longer that n-gram.
                rows, counts = rows.filter(lengths == before), counts[lengths == before]
        kept = pc.binary_length(pc.list_element(rows, 0)).to_numpy() > 0
        if not kept.any():
            raise EntrolabError(f"{self.path} holds nothing under alphabet={alphabet.name}.")
        return Grams.of(rows.filter(kept), counts[kept], of_words)

    def _are_words(self, lengths: Ints) -> bool:
        if self.items is None and lengths.min() == lengths.max() <= LONGEST_LETTER_GRAM:
            raise EntrolabError(
                f"Every item of {self.path} has the length {lengths[0]}. Set corpus.items=letters "
                "if they are n-grams of letters, or corpus.items=words."
            )
        return self.items != "letters"


def _under(alphabet: Alphabet, items: Any) -> Any:
    """An item of which nothing is left becomes an empty string."""
    import pyarrow as pa

    rows = items.cast(pa.large_binary()).to_pylist()
    text = alphabet.apply(Text.of(rows))
    changed = [b""] * len(rows)
    for row, document in zip(text.positions.tolist(), text.documents(), strict=True):
        changed[row] = document
    return pa.array(changed, pa.large_string())
