"""Passages that a model seems to know by heart.

After Carlini and others (2021): a memorised passage costs the model far less than it costs zlib.
Text that is merely repetitive is cheap for zlib too, and so is not flagged.
"""

import zlib
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from entrolab.arrays import Floats, Ints, Mask
from entrolab.estimator import Spans

PASSAGE_BYTES = 256
SHORTEST_PASSAGE_BYTES = 100
MOST_SHARE_OF_ZLIB = 0.08
LEAST_ZLIB_BITS_PER_BYTE = 3.0


@dataclass(frozen=True, eq=False)
class Passages:
    """Passage i runs from `edges[i]` to `edges[i + 1]`, which are edges of spans."""

    edges: Ints
    bits: Floats
    zlib_bits: Floats
    """After the 32 KB of text before it."""

    @classmethod
    def of(cls, spans: Spans) -> "Passages":
        text = spans.text
        near = np.searchsorted(spans.ends, np.arange(PASSAGE_BYTES, len(text), PASSAGE_BYTES))
        edges = np.union1d(text.edges, spans.ends[near])
        bits = np.bincount(np.searchsorted(edges[1:], spans.ends), spans.bits, len(edges) - 1)
        coder = zlib.compressobj(6, wbits=-15)
        sizes = [
            len(coder.compress(text.data[start:end]) + coder.flush(zlib.Z_BLOCK))
            for start, end in pairwise(edges.tolist())
        ]
        return cls(edges, bits.astype(np.float64), 8.0 * np.array(sizes))

    @property
    def is_memorised(self) -> Mask:
        n_bytes = np.diff(self.edges)
        is_novel = self.zlib_bits >= LEAST_ZLIB_BITS_PER_BYTE * n_bytes
        is_cheap = self.bits < MOST_SHARE_OF_ZLIB * self.zlib_bits
        return is_novel & is_cheap & (n_bytes >= SHORTEST_PASSAGE_BYTES)

    @property
    def memorised_share(self) -> float:
        return float(np.diff(self.edges)[self.is_memorised].sum() / self.edges[-1])
