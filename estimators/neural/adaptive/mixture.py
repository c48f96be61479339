"""A transformer mixed online with n-gram and long-match predictors."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from entrolab.arrays import Floats
from entrolab.corpora import Corpus
from entrolab.estimator import Identity

from .dynamic import Dynamic

if TYPE_CHECKING:
    from ...subwords import Tokens
    from ..scoring.scorer import Scorer

MIN_PROBABILITY = 1e-300


@dataclass(frozen=True, kw_only=True)
class Mixture(Dynamic):
    """`Dynamic`'s predictions, corrected by what has followed the same context in the document.

    So a repeat is cheap however far back it lies. `blending` and `line_breaks` have the equations.
    Each prediction is normalised and uses only earlier text, so this is a real code length. With
    `learning_rate=0` the transformer stays frozen, and it takes hardly longer than `Transformer`.
    """

    def identify(self, corpus: Corpus) -> Identity:
        return self.with_template(self.identity("mixture", revision=1), corpus)

    def bits(self, scorer: "Scorer", tokens: "Tokens") -> Floats:
        from .blending import blended_bits
        from .line_breaks import LineBreaks, shift_line_breaks
        from .ngram_cache import NgramCache

        ngrams = NgramCache.of(tokens.ids, tokens.edges)
        lines = LineBreaks.of(tokens, scorer.model.subwords.spellings)
        scored = np.column_stack([tokens.ids, ngrams.candidates, lines.tokens])
        model = replace(scorer.local_model, candidates=np.maximum(scored[:, 1:], 0))
        scores = super().bits(replace(scorer, model=model), tokens)
        probabilities, bits = np.maximum(np.exp2(-scores), MIN_PROBABILITY), []
        for edges in pairwise(tokens.edges.tolist()):
            own = slice(*edges)
            shift_line_breaks(probabilities[own], scored[own], lines.columns[own])
            known = ngrams.part(own), scorer.window
            bits.append(blended_bits(tokens.ids[own], probabilities[own], *known))
        return np.concatenate(bits)
