"""A training text and a test text as symbols, and the accounting that makes a row of the scores."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from entrolab.arrays import Floats, Ints, Mask
from entrolab.corpora import Corpus
from entrolab.corpora.text import Text
from entrolab.estimator import Context, Estimate, Kind, Spans

from ..overlap import train_overlap
from .index.suffixes import build_index
from .settings import read_units
from .side_bits import gap_bits, spelling_bits
from .smoothing import Counts
from .symbols.strings import BOUNDARY, LINE_END
from .symbols.units import Units, occurring


@dataclass(frozen=True, eq=False)
class HeldOut:
    unit: str
    units: Units
    train: Text | None
    test: Text
    context: Context
    rotation: tuple[Units, int] | None = None
    """For a fold: the whole text's units, and by how many places these are shifted left."""
    _side_bits: dict[bytes, Floats] = field(default_factory=dict, init=False)

    @classmethod
    def read(
        cls, corpus: Corpus, splits: list[str], unit: str, tokenizer: str, context: Context
    ) -> "HeldOut":
        """`splits` is the training split, if there is one, and then the split to score."""
        read = partial(read_units, corpus, splits, unit, tokenizer, context, sentences=True)
        train = corpus.split(splits[0]) if len(splits) > 1 else None
        if (fold := corpus.fold) is None:
            return cls(unit, read(), train, corpus.split(splits[-1]), context)
        whole = context.keep("fold units", unit, partial(read, texts=fold.parts))
        shift = [*whole.starts, 0][fold.number + 1]
        units = whole.rotated(fold.number + 1)
        return cls(unit, units, train, corpus.split(splits[-1]), context, (whole, shift))

    def counts(self, order: int) -> Counts:
        """Return the training text's counts, with the test text's positions as the queries.

        The folds of a text are rotations of it, so they share one suffix sort.
        """
        if self.rotation is None:
            index = build_index(self.units.symbols, order, self.context)
        else:
            whole, shift = self.rotation
            sort = partial(build_index, whole.symbols, order, self.context)
            index = self.context.keep("fold index", order, sort).rotated(shift)
        return Counts.on_index(index, self.n_train, self.n_train, self.context)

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
            details={"n_unknown": int(unknown[self.test.is_paid(self._ends)].sum()), **details},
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
