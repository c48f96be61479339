"""A corpus: splits of documents, read when first asked for."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from entrolab.arrays import Ints
from entrolab.corpora.alphabets import Alphabet
from entrolab.corpora.scripts import is_unspaced
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError, ReadError, require_choice

SHARES = {"train": (0, 90), "valid": (90, 95), "test": (95, 100)}  # Percent, in order.
AUTO = "auto"
ORIGINAL_SIZES = ("original_bytes", "original_chars", "original_words")


@dataclass(frozen=True)
class KnownSource:
    entropy_rate: float
    """In bits a character."""
    sample_size: int
    """The length of the training split."""


@dataclass(frozen=True)
class Listing:
    """The names of a folder's, a pattern's or an archive's files."""

    read: list[str]
    left_out: list[str]
    """Those that are not text."""


@dataclass(frozen=True, eq=False)
class Fold:
    """In cross-validation `test` is part `number`, and `train` the later parts, then the earlier.

    An estimator may use this to share work between the folds.
    """

    parts: Sequence[Text]
    number: int


@dataclass(frozen=True, eq=False)
class Corpus:
    name: str
    sources: Mapping[str, Callable[[], Text]] = field(repr=False)
    """A reader for each of train, valid and test, or one for `all`, which is then cut 90/5/5."""
    alphabet: Alphabet = field(default_factory=Alphabet)
    cut_by_bytes: bool = False
    """Cut at exact byte offsets, even inside a character, as the enwik8 benchmark does."""
    line_end_is_word: bool = False
    unk_replaced: bool = False
    """Rare words were replaced by `<unk>`, so the figures are not those of the language."""
    divides_by_original: bool = False
    """The denominators are the documents' fields `ORIGINAL_SIZES`, so every row is `emulated`."""
    train_fraction: float | None = None
    """Only this share of the training split is used, from its start."""
    known_source: KnownSource | None = None
    config: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The settings that it was built from, as typed. A corpus made in memory has none."""
    locations: Mapping[str, Path] = field(default_factory=dict, repr=False)
    """Where the settings that name a file or folder point."""
    listings: Mapping[str, Listing] = field(default_factory=dict, repr=False)
    """For each source of several files, once it has been read."""
    is_repeatable: bool = True
    """Whether its config names its text. That of a pipe does not."""
    fold: Fold | None = field(default=None, repr=False)
    _texts: dict[str, Text] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        fraction = 1 if self.train_fraction is None else self.train_fraction
        if isinstance(fraction, bool) or not isinstance(fraction, Real) or not 0 < fraction <= 1:
            raise EntrolabError(
                f"corpus.train_fraction must be above 0 and at most 1, not {fraction}."
            )
        if self.divides_by_original and self.alphabet.name != "raw":
            raise EntrolabError(f"{self.name} has fixed denominators, so it needs alphabet=raw.")

    @property
    def train_share(self) -> float:
        return float(self.train_fraction or 1)

    @property
    def default_split(self) -> str:
        """Its own test split if it has one, and otherwise the whole text.

        With a `train_fraction` it is `test` too, so that the points of a curve share one text.
        """
        has_own = "test" in self.sources or self.cut_by_bytes
        return "test" if has_own or self.train_fraction is not None else "all"

    def with_texts(self, texts: Mapping[str, Text]) -> "Corpus":
        """Return a corpus of just these splits, which are in its alphabet already."""
        corpus = replace(self, sources={name: partial(texts.__getitem__, name) for name in texts})
        corpus._texts.update(texts)
        return corpus

    def resolved(self, split: str) -> str:
        return self.default_split if split == AUTO else split

    def has(self, split: str) -> bool:
        return split == "all" or split in self.sources or "all" in self.sources

    def sizes(self, split: str, edges: Ints | None = None) -> Ints:
        """Return rows of the bytes, characters and words between these edges, or in the split."""
        text = self.split(split)
        edges = text.edges[[0, -1]] if edges is None else edges
        if self.divides_by_original:  # A piece of a document takes its share by length.
            before = (np.cumsum([0, *text.metadata[name]]) for name in ORIGINAL_SIZES)
            return np.diff([np.interp(edges, text.edges, own).astype(np.int64) for own in before])
        sizes = text.sizes(edges, self.line_end_is_word)
        sizes[2] *= self.alphabet.has_words
        return sizes

    def is_unspaced(self, split: str) -> bool:
        """Tell whether what `n_words` counts is not words."""
        return is_unspaced(self.split(split))

    def require_words(self, split: str) -> None:
        self.alphabet.require_words()
        if self.is_unspaced(split):
            raise EntrolabError(
                f"{self.name} has no spaces between its words, as in Chinese, Amharic or DNA, so "
                "longer runs would count as words. Measure characters, or segment it first."
            )

    def split(self, name: str) -> Text:
        """Return `train`, `valid`, `test`, or `all`: every document, uncut."""
        if name != "train" or self.train_share == 1:
            return self.whole_split(name)
        if "part of train" not in self._texts:
            whole = self.whole_split(name)
            end = whole.char_boundary(math.ceil(len(whole) * self.train_share))
            self._texts["part of train"] = whole.part(0, end)
        return self._texts["part of train"]

    def whole_split(self, name: str) -> Text:
        """Return the split, whatever `train_fraction` is."""
        require_choice("split", name, (*SHARES, "all", AUTO))
        name = self.resolved(name)
        if name not in self._texts:
            if not (text := self._read(name)):
                raise EntrolabError(self._why_empty(name))
            self._texts[name] = text
        return self._texts[name]

    def _read(self, name: str) -> Text:
        if not self.has(name):
            raise EntrolabError(
                f"{self.name} has no {name} split, only {' and '.join(self.sources)}. "
                f"Give corpus.{name}, or choose the text to measure with estimator.split."
            )
        if name in self.sources:
            try:
                return self.alphabet.apply(self.sources[name]())
            except EntrolabError as error:
                raise ReadError(str(error)) from None
        if name == "all":
            return Text.joined([self._read(part) for part in SHARES if part in self.sources])
        whole = self.split("all")
        return whole.part(*(self._cut(whole, percent) for percent in SHARES[name]))

    def _cut(self, whole: Text, percent: int) -> int:
        offset = len(whole) * percent // 100
        if percent in (0, 100) or self.cut_by_bytes:
            return offset
        # The edges nearest to the shares, among those that leave valid and test half of theirs.
        least = len(whole) * (100 - SHARES["test"][0]) / 200
        inner = whole.edges[1:-1]
        for_test = inner[inner <= len(whole) - least]
        for_valid = for_test[for_test <= for_test.max(initial=0) - least]
        if not len(for_valid):
            return whole.char_boundary(offset)
        valid = for_valid[np.abs(for_valid - len(whole) * SHARES["valid"][0] // 100).argmin()]
        if percent == SHARES["valid"][0]:
            return int(valid)
        for_test = for_test[for_test >= valid + least]
        return int(for_test[np.abs(for_test - offset).argmin()])

    def _why_empty(self, name: str) -> str:
        if name in self.sources:
            return f"{self.name} holds no text under alphabet={self.alphabet.name}."
        return (
            f"{self.name} is too short to have a {name} split. "
            "Use estimator.split=all, or give corpus.train and corpus.test."
        )
