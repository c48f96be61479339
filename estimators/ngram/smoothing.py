"""Interpolated modified Kneser-Ney, as KenLM's `lmplz` defines it.

Chen and Goodman (1998); Heafield, Pouzyrevsky, Clark and Koehn (2013). With c(g) the count of g:

    (1)  a(g) = c(g) at the model's order, or if g starts a sequence;
         otherwise the number of distinct symbols seen before g
    (2)  D(k) = k − (k + 1) Y t_(k+1) / t_k,  Y = t_1 / (t_1 + 2 t_2),  t_k = #{g: a(g) = k}
    (3)  p(w | h) = [a(hw) − D(a(hw))] / S(h) + γ(h) p(w | h'),
         S(h) = Σ_x a(hx),  γ(h) = Σ_x D(a(hx)) / S(h)

No table of n-grams is built. The positions to be scored, the queries, are sorted into the index
together with the training text, where they count for nothing. Each then lies among the training
occurrences of its own contexts, and only those contexts are ever summed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from entrolab.arrays import Floats, Ints
from entrolab.estimator import Context

from ..compiled import AHEAD, even_ranges, kernel, prefetch
from .index.suffixes import Index, build_index

FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)
SMALLEST_PROBABILITY = 1e-300  # A thousand orders of backing off would otherwise underflow.


def discounts(t: Sequence[int]) -> tuple[float, ...] | None:
    """D(1), D(2) and D(3) from t_1 to t_4 by (2), or None if they cannot be used.

    A discount of exactly 0 could leave a context no mass for unseen symbols.
    """
    if 0 in t[:3]:
        return None
    y = Fraction(t[0], t[0] + 2 * t[1])
    found = [k - (k + 1) * y * t[k] / t[k - 1] for k in (1, 2, 3)]
    return tuple(map(float, found)) if all(0 < d <= k for k, d in enumerate(found, 1)) else None


@dataclass(frozen=True, eq=False)
class Level:
    """Equation (3) for n-grams of one length, at each position from the first query on."""

    probabilities: Floats
    backoffs: Floats
    """γ of the n − 1 symbols before the position, or 1 if they were never seen."""
    fell_back: tuple[int, ...]
    """The lengths up to this one that took the fallback discounts."""


@dataclass(frozen=True, eq=False)
class Counts:
    index: Index
    extends: Ints
    """By rank: the least n for which this occurrence adds to a(g) of its n-gram g."""
    queries: Ints
    """The ranks of the suffixes that start at `first_query` or later."""
    first_query: int
    context: Context

    @classmethod
    def of(
        cls, symbols: Ints, n_train: int, first_query: int, order: int, context: Context
    ) -> "Counts":
        """Train on `symbols[:n_train]`, for models up to `order`."""
        return cls.on_index(build_index(symbols, order, context), n_train, first_query, context)

    @classmethod
    def on_index(cls, index: Index, n_train: int, first_query: int, context: Context) -> "Counts":
        # An (n + 1)-gram is counted once, at its first training occurrence in sorted order.
        repeats = np.empty(n_train, index.lcp.dtype)
        extends = np.empty_like(index.suffix_length)
        never = np.iinfo(extends.dtype).max
        context.map(
            lambda part: _note_repeats(index.positions, index.lcp, *part, repeats),
            index.ranges(4 * context.threads),
        )

        def gather(part: tuple[int, int]) -> Ints:
            _note_extensions(index.positions, *part, index.n_sequences, repeats, never, extends)
            return np.flatnonzero(index.positions[slice(*part)] >= first_query) + part[0]

        queries = context.map(gather, even_ranges(len(index.positions), context.threads))
        return cls(index, extends, np.concatenate(queries), first_query, context)

    def floor(self, n_symbols: int) -> Level:
        """Where the recursion ends: all symbols alike."""
        length = len(self.index.suffix_length) - self.first_query
        return Level(np.full(length, 1 / n_symbols), np.ones(0), ())

    def _counted(self, n: int, is_top: bool) -> tuple[Ints, Ints, Ints, int, int]:
        """At a model's top level the counts are raw, by (1)."""
        index = self.index
        return index.lcp, index.suffix_length, self.extends, n, index.depth if is_top else n

    def _first_rank(self, n: int) -> int:
        return self.index.n_sequences if n == 1 else 0  # A boundary is never predicted.

    def discounts(self, n: int, is_top: bool) -> tuple[Floats, bool]:
        """D(0) to D(3), and whether they are the counts' own and not the fallback."""
        parts = self.index.ranges(4 * self.context.threads, self._first_rank(n))
        t = self.context.map(lambda part: _count_counts(*self._counted(n, is_top), *part), parts)
        found = discounts(np.sum(t, axis=0).tolist() if t else [0] * 4)
        return np.array([0.0, *(found or FALLBACK_DISCOUNTS)]), found is not None

    def level(self, n: int, lower: Level, is_top: bool) -> Level:
        """One more symbol of context."""
        index, threads = self.index, self.context.threads
        counted, first = self._counted(n, is_top), self._first_rank(n)
        table, found = self.discounts(n, is_top)
        probabilities, backoffs = lower.probabilities.copy(), np.ones(len(lower.probabilities))
        queries = self.queries[np.searchsorted(self.queries, first) :]

        def interpolate(part: tuple[int, int]) -> None:
            scored = queries[slice(*part)], index.positions, n - 1 - self.first_query
            _interpolate(*counted, first, table, *scored, probabilities, backoffs)

        self.context.map(interpolate, even_ranges(len(queries), threads))
        return Level(probabilities, backoffs, lower.fell_back + (() if found else (n,)))

    def models(self, orders: Sequence[int], n_symbols: int) -> Iterator[tuple[int, Level]]:
        """The top level of the model of each order. They share all their lower levels."""
        lower = self.floor(n_symbols)
        with self.context.progress("Smoothing", max(orders)) as advance:
            for n in range(1, max(orders) + 1):
                if n in orders:
                    yield n, self.level(n, lower, is_top=True)
                if n < max(orders):
                    lower = self.level(n, lower, is_top=False)
                advance(1)


@kernel
def _note_repeats(positions: Ints, lcp: Ints, start: int, end: int, repeats: Ints) -> None:
    """By position: the symbols in common with the training suffix before it in sorted order."""
    common = 0
    for rank in range(start, end):
        prefetch(repeats, np.uint64(positions[min(rank + AHEAD, end - 1)]))
        common = min(common, lcp[rank])
        if positions[rank] < len(repeats):
            repeats[positions[rank]] = common
            common = 1 << 16


@kernel
def _note_extensions(
    positions: Ints,
    start: int,
    end: int,
    n_sequences: int,
    repeats: Ints,
    never: int,
    extends: Ints,
) -> None:
    for rank in range(start, end):
        prefetch(repeats, np.uint64(positions[min(rank + AHEAD, end - 1)]))
        if positions[rank] >= len(repeats):
            extends[rank] = never
        else:
            extends[rank] = 0 if rank < n_sequences else repeats[positions[rank] - 1]


@kernel
def _count_counts(
    lcp: Ints, suffix_length: Ints, extends: Ints, n: int, limit: int, start: int, end: int
) -> tuple[int, int, int, int]:
    """t_1 to t_4. An occurrence counts if its `extends` is at most `limit`."""
    t1 = t2 = t3 = t4 = count = 0
    following, suffix_length, extends = (
        lcp[start + 1 : end + 1],
        suffix_length[start:end],
        extends[start:end],
    )
    for i in range(len(suffix_length)):
        count += (suffix_length[i] >= n) & (extends[i] <= limit)
        closed = count * (following[i] < n)
        t1 += closed == 1
        t2 += closed == 2
        t3 += closed == 3
        t4 += closed == 4
        count -= closed
    return t1, t2, t3, t4


@kernel
def _interpolate(
    lcp: Ints,
    suffix_length: Ints,
    extends: Ints,
    n: int,
    limit: int,
    first: int,
    discount: Floats,
    queries: Ints,
    positions: Ints,
    to_target: int,
    probabilities: Floats,
    backoffs: Floats,
) -> None:
    """Apply (3) in place, one context at a time, to the symbol that ends each query's n-gram."""
    counts = np.empty(len(queries), np.uint32)
    k = 0
    while k < len(queries):
        rank, first_k = queries[k], k
        while rank > first and lcp[rank] >= n - 1:
            rank -= 1
        total, freed = 0, 0.0
        while True:
            count = 0
            while True:
                count += (suffix_length[rank] >= n) & (extends[rank] <= limit)
                rank += 1
                if lcp[rank] < n:
                    break
            total += count
            freed += discount[min(count, 3)]
            while k < len(queries) and queries[k] < rank:
                counts[k] = count
                k += 1
            if rank == len(suffix_length) or lcp[rank] < n - 1:
                break
        for j in range(first_k, k):
            if total and suffix_length[queries[j]] >= n:
                target = positions[queries[j]] + to_target
                kept = counts[j] - discount[min(counts[j], 3)]
                probability = (kept + freed * probabilities[target]) / total
                probabilities[target] = max(probability, SMALLEST_PROBABILITY)
                backoffs[target] = freed / total
