"""A training text and a test text as symbols, and the accounting that makes a row of the scores."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from entrolab.arrays import Floats, Ints, Mask
from entrolab.corpora import Corpus
from entrolab.corpora.text import Text
from entrolab.estimator import Context, Estimate, Kind, Spans

from ..overlap import train_overlap
from .settings import read_units
from .side_bits import gap_bits, spelling_bits
from .symbols.strings import BOUNDARY, LINE_END
from .symbols.units import Units, occurring


@dataclass(frozen=True, eq=False)
class HeldOut:
    unit: str
    units: Units
    train: Text | None
    test: Text
    context: Context
    _side_bits: dict[bytes, Floats] = field(default_factory=dict, init=False)

    @classmethod
    def read(
        cls, corpus: Corpus, splits: list[str], unit: str, tokenizer: str, context: Context
    ) -> "HeldOut":
        """`splits` is the training split, if there is one, and then the split to score."""
        units = read_units(corpus, splits, unit, tokenizer, context, sentences=True)
        train = corpus.split(splits[0]) if len(splits) > 1 else None
        return cls(unit, units, train, corpus.split(splits[-1]), context)

    @property
    def n_train(self) -> int:
        return self.units.last_start

    @property
    def has_sentences(self) -> bool:
        return self.units.gaps is not None

    @cached_property
    def seen(self) -> Mask:
        """By symbol: it occurs in the training text."""
        seen = occurring(self.units.symbols[: self.n_train], len(self.units.vocabulary))
        seen[BOUNDARY] = False
        return seen

    @cached_property
    def known(self) -> Mask:
        """By symbol: it has a probability of its own, and does not share the unknown symbol's."""
        return np.arange(len(self.seen)) != BOUNDARY if self.units.closed else self.seen

    @property
    def n_symbols(self) -> int:
        """What the floor is spread over. An open vocabulary has the unknown symbol too."""
        return int(self.known.sum()) + (not self.units.closed)

    @cached_property
    def scored(self) -> Mask:
        """By position in the test text's symbols: it is no boundary."""
        return self.units.symbols[self.n_train :] != BOUNDARY

    @cached_property
    def targets(self) -> Ints:
        return self.units.symbols[self.n_train :][self.scored]

    def side_bits(self, unknown: Mask) -> Floats:
        """Return each target's side bits, given which targets are out of vocabulary."""
        key = unknown.tobytes()
        if key not in self._side_bits:
            self._side_bits[key] = self._unstated_bits + self._spelling_bits(unknown)
        return self._side_bits[key]

    def row(
        self, kind: Kind, order: int, bits: Floats, unknown: Mask, details: Any, **more: Any
    ) -> Estimate:
        """`bits` is the model's cost for each target, `unknown` those that it could not name."""
        side_bits = self.side_bits(unknown)
        return Estimate(
            kind,
            self.unit,
            len(bits),
            Spans(self.test, self._ends, bits + side_bits, side_bits),
            order=order,
            details={"n_unknown": int(unknown.sum()), **details},
            context_units=float(order - 1),
            train_overlap=self._overlap,
            **more,
        )

    @cached_property
    def _overlap(self) -> float | None:
        return None if self.train is None else train_overlap(self.train, self.test, self.context)

    @cached_property
    def _ends(self) -> Ints:
        if self.units.tokens is not None:
            return self.units.tokens.ends
        lengths = self.units.vocabulary.lengths[self.targets]
        if (gaps := self.units.gaps) is not None:
            lengths += gaps.vocabulary.lengths[gaps.symbols[self.n_train :][self.scored]]
        return np.cumsum(lengths)

    @cached_property
    def _unstated_bits(self) -> Floats:
        if self.units.tokens is not None:
            return self.units.tokens.side_bits
        if self.units.gaps is not None:
            return gap_bits(self.units, self.units.gaps, self.context)
        return np.zeros(len(self.targets))

    def _spelling_bits(self, unknown: Mask) -> Floats:
        known = np.flatnonzero(self.seen)
        if self.has_sentences:
            known = known[known != LINE_END]
        bits = np.zeros(len(unknown))
        wanted = self.targets[unknown]
        bits[unknown] = spelling_bits(self.units.vocabulary, known, wanted, self.context)
        return bits
