"""The entropy rate from the lengths of repeats."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from entrolab.corpora import Corpus
from entrolab.errors import EntrolabError
from entrolab.estimator import SPEED_ONLY, Context, Estimate, Identity

from ..ngram.limits import SUFFIX_ARRAY_BYTES, require_capacity
from ..ngram.settings import DEFAULT_TOKENIZER, ngram_identity, read_units, require_unit


@dataclass(frozen=True)
class MatchLength:
    """The mean of log2(i) / L_i, with L_i one more than the longest earlier match of the text at i.

    From Kontoyiannis, Algoet, Suhov and Wyner (1998). The documents are read end to end, since a
    match that a document's end cut off would look like a surprise. It is consistent, and converges
    only as 1 / log n. It is not a bound.
    """

    unit: str = "char"
    split: str = "auto"
    tokenizer: str = DEFAULT_TOKENIZER
    threads: int | None = field(default=None, metadata=SPEED_ONLY)

    def __post_init__(self) -> None:
        require_unit(self.unit)

    def identify(self, corpus: Corpus) -> Identity:
        revision = 1 if corpus.split(self.split).n_documents == 1 else 2
        return ngram_identity("match_length", self.unit, self.tokenizer, revision=revision)

    def estimate(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        from .matches import match_sums

        costs = {self.split: SUFFIX_ARRAY_BYTES[self.unit]}
        require_capacity(corpus, self.unit, costs, "Measure a part of it.")
        symbols = read_units(corpus, [self.split], self.unit, self.tokenizer, context).symbols
        if corpus.split(self.split).n_documents > 1:
            symbols = np.insert(symbols[symbols != 0], 0, 0)
        n_units = len(symbols) - 1
        if n_units < 2:
            raise EntrolabError(f"Match lengths need at least two {self.unit}s.")
        rates, inverses, lengths = match_sums(symbols, context) / (n_units - 1)
        details = {"inverse_mean_form": 1 / inverses, "mean_match_length": lengths - 1}
        yield Estimate("in_sample", self.unit, n_units, None, rates * n_units, details=details)
