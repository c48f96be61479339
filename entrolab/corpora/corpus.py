"""A corpus: splits of documents, read when first asked for."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from entrolab.arrays import Ints
from entrolab.corpora.alphabets import Alphabet
from entrolab.corpora.scripts import is_unspaced
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError, require_choice

SHARES = {"train": (0, 90), "valid": (90, 95), "test": (95, 100)}  # Percent, in order.


@dataclass(frozen=True)
class KnownSource:
    entropy_rate: float
    """In bits a character."""
    sample_size: int
    """The length of the training split."""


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
    train_fraction: float = 1.0
    """Only this share of the training split is used, from its start."""
    known_source: KnownSource | None = None
    config: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The settings that it was built from, as typed. A corpus made in memory has none."""
    locations: Mapping[str, Path] = field(default_factory=dict, repr=False)
    """Where the settings that name a file or folder point."""
    _texts: dict[str, Text] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        fraction = self.train_fraction
        if isinstance(fraction, bool) or not isinstance(fraction, Real) or not 0 < fraction <= 1:
            raise EntrolabError(
                f"corpus.train_fraction must be above 0 and at most 1, not {fraction}."
            )

    def has(self, split: str) -> bool:
        return split == "all" or split in self.sources or "all" in self.sources

    def sizes(self, split: str, edges: Ints | None = None) -> Ints:
        """Return rows of the bytes, characters and words between these edges, or in the split."""
        text = self.split(split)
        sizes = text.sizes(text.edges[[0, -1]] if edges is None else edges, self.line_end_is_word)
        sizes[2] *= self.alphabet.has_words
        return sizes

    def is_unspaced(self, split: str) -> bool:
        """Tell whether its script puts no spaces between words, so that `n_words` means little."""
        return is_unspaced(self.split(split))

    def require_words(self, split: str) -> None:
        self.alphabet.require_words()
        if self.is_unspaced(split):
            raise EntrolabError(
                f"{self.name} has no spaces between its words, as in Chinese or Japanese, so whole "
                "phrases would count as words. Measure characters or subwords, or segment it first."
            )

    def split(self, name: str) -> Text:
        """Return `train`, `valid`, `test`, or `all`: every document, uncut."""
        if name != "train" or self.train_fraction == 1:
            return self.whole_split(name)
        if "part of train" not in self._texts:
            whole = self.whole_split(name)
            end = whole.char_boundary(math.ceil(len(whole) * self.train_fraction))
            self._texts["part of train"] = whole.part(0, end)
        return self._texts["part of train"]

    def whole_split(self, name: str) -> Text:
        """Return the split, whatever `train_fraction` is."""
        require_choice("split", name, (*SHARES, "all"))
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
            return self.alphabet.apply(self.sources[name]())
        if name == "all":
            return Text.joined([self._read(part) for part in SHARES if part in self.sources])
        whole = self.split("all")
        return whole.part(*(self._cut(whole, percent) for percent in SHARES[name]))

    def _cut(self, whole: Text, percent: int) -> int:
        offset = len(whole) * percent // 100
        if percent in (0, 100) or self.cut_by_bytes:
            return offset
        if whole.n_documents == 1:
            return whole.char_boundary(offset)
        # The nearest edge that leaves each split a document, where there are enough.
        ends_train = percent == SHARES["train"][1]
        after = (
            0 if ends_train else np.searchsorted(whole.edges, self._cut(whole, SHARES["train"][1]))
        )
        nearest = int(np.abs(whole.edges - offset).argmin())
        latest = max(1, whole.n_documents - (2 if ends_train else 1))
        return int(whole.edges[min(max(nearest, after + 1), latest)])

    def _why_empty(self, name: str) -> str:
        if name in self.sources:
            return f"{self.name} holds no text under alphabet={self.alphabet.name}."
        return (
            f"{self.name} is too short to have a {name} split. "
            "Use estimator.split=all, or give corpus.train and corpus.test."
        )
