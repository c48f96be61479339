"""Blocks: cuts that depend on the text alone, so every estimator's costs line up."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from entrolab.arrays import Floats, Ints
from entrolab.corpora import Corpus
from entrolab.estimates import Spans

MAX_BLOCKS = 256


@dataclass(frozen=True, eq=False)
class Blocks:
    n_bytes: Ints
    n_chars: Ints
    n_words: Ints

    @classmethod
    def cut(cls, corpus: Corpus, split: str) -> "Blocks":
        """About √n / 4 equal blocks, so that both their number and their length grow with n."""
        if corpus.grams:
            return cls(*np.array(corpus.grams.sizes(corpus.alphabet.has_words))[:, None])
        text = corpus.split(split)
        n_blocks = min(MAX_BLOCKS, math.isqrt(len(text)) // 4 + 1)
        edges = {text.char_boundary(len(text) * i // n_blocks) for i in range(1, n_blocks)}
        ranges = list(pairwise(sorted({0, *edges, len(text)})))
        n_words = [text.count_words(*r, corpus.line_end_is_word) for r in ranges]
        return cls(
            n_bytes=np.array([end - start for start, end in ranges]),
            n_chars=np.array([text.count_chars(*r) for r in ranges]),
            n_words=np.array(n_words) * corpus.alphabet.has_words,
        )

    def bits(self, spans: Spans) -> Floats:
        """The cost of each block. A span belongs to the block where it ends."""
        block = np.searchsorted(np.cumsum(self.n_bytes), spans.ends)
        return np.bincount(block, spans.bits, len(self.n_bytes)).astype(np.float64)
