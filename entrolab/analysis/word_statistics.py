"""The five distributions that Meister and Cotterell (2021) compare, for any set of documents."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from entrolab.arrays import Floats, Ints, Mask
from entrolab.corpora.alphabets import Alphabet
from entrolab.corpora.text import Text

N_STOP_WORDS = 100
LEAST_SHARE_OF_DOCUMENTS = 0.1  # A length that fewer reach says little about type-token growth.


@dataclass(frozen=True, eq=False)
class Pool:
    """The documents of two texts together. Each statistic takes a mask that picks one side."""

    counts: Any
    """Sparse, documents by words, the commonest word first."""
    totals: Floats
    words: list[str]
    lengths: Ints
    stop_shares: Floats
    sizes: Ints
    types: Floats
    """For each document and size: the distinct words among its first so many, or 0 if shorter."""

    @classmethod
    def of(cls, documents: Sequence[bytes], stop_words: Sequence[str] | None) -> "Pool":
        """Each document is words between single spaces. Stop words default to the commonest."""
        import pyarrow as pa
        import pyarrow.compute as pc
        from scipy.sparse import csr_array

        split = pc.split_pattern(pa.array(documents, pa.large_string()), " ")
        coded, edges = split.flatten().dictionary_encode(), split.offsets.to_numpy()
        ids, lengths = coded.indices.to_numpy(), np.diff(edges)
        by_count = np.argsort(-np.bincount(ids), kind="stable")
        ids, words = np.argsort(by_count)[ids], coded.dictionary.take(by_count).to_pylist()
        counts = csr_array((np.ones(len(ids)), ids.copy(), edges.copy()))
        counts.sum_duplicates()

        is_stop = np.arange(len(words)) < N_STOP_WORDS
        if stop_words is not None:
            listed = Alphabet("letters").apply(Text.of([" ".join(stop_words).encode()]))
            wanted = set(listed.data.decode().split())
            is_stop = np.array([word in wanted for word in words])

        keys = np.repeat(np.arange(len(lengths)), lengths) * len(words) + ids
        firsts = np.sort(np.unique(keys, return_index=True)[1])
        longest = np.quantile(lengths, 1 - LEAST_SHARE_OF_DOCUMENTS)
        sizes = np.unique(np.geomspace(1, longest, 24).astype(np.int64))
        ranks = np.searchsorted(firsts, edges[:-1, None] + np.append(0, sizes))
        types = np.where(sizes <= lengths[:, None], ranks[:, 1:] - ranks[:, :1], 0).astype(float)
        totals = counts.sum(axis=0)
        return cls(counts, totals, words, lengths, counts @ is_stop / lengths, sizes, types)

    def unigrams(self, side: Mask) -> tuple[Floats, Floats]:
        """Each word's share on this side, and on the other."""
        if 2 * side.sum() > len(side):
            return self.unigrams(~side)[::-1]
        own = self.counts[np.flatnonzero(side)].sum(axis=0)
        return own / own.sum(), (self.totals - own) / (self.totals.sum() - own.sum())

    def type_counts(self, side: Mask) -> Floats:
        """The mean at each size, or NaN where no document is so long."""
        types = self.types[side]
        with np.errstate(invalid="ignore"):
            return types.sum(axis=0) / (types > 0).sum(axis=0)

    def distances(self, horizon: float) -> Callable[[Mask], list[float]]:
        """Between a side and the rest, in the order of `DISTANCES`. Lengths end at `horizon`."""
        lengths = np.minimum(self.lengths, horizon)
        by_length, by_stop_share = map(_kolmogorov_smirnov, (lengths, self.stop_shares))

        def measure(side: Mask) -> list[float]:
            own, other = self.unigrams(side)
            by_rank = np.sort(own)[::-1] - np.sort(other)[::-1]
            growth = (self.type_counts(side) - self.type_counts(~side)) / self.sizes
            return [
                np.abs(by_rank.cumsum()).max(),
                np.nanmax(np.abs(growth)),
                np.abs(own - other).sum() / 2,
                by_length(side),
                by_stop_share(side),
            ]

        return measure


DISTANCES = {
    "rank_frequency": "Kolmogorov-Smirnov",
    "type_token": "largest gap in the ratio",
    "unigram": "total variation",
    "length": "Kolmogorov-Smirnov",
    "stop_words": "Kolmogorov-Smirnov",
}


def _kolmogorov_smirnov(values: Any) -> Callable[[Mask], float]:
    _, levels, totals = np.unique(values, return_inverse=True, return_counts=True)

    def distance(side: Mask) -> float:
        own = np.bincount(levels[side], minlength=len(totals))
        return np.abs((own / own.sum() - (totals - own) / (~side).sum()).cumsum()).max()

    return distance
