"""A Kneser-Ney model that guesses the likeliest symbol first, and so on down."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from entrolab.arrays import Floats, Ints

from ..compiled import even_ranges, kernel
from ..ngram.held_out import HeldOut
from ..ngram.smoothing import Counts


class Level(NamedTuple):
    """Equation (3) of `smoothing`, for every symbol after each context that the test text has."""

    contexts: Ints
    """By target: its context's number, or −1 if it has none that was seen."""
    backoffs: Floats
    sizes: Ints
    """By context: γ, and how many of the next two arrays' items are its own."""
    places: Ints
    shares: Floats


def guess_ranks(held_out: HeldOut, orders: Sequence[int]) -> Iterator[tuple[int, Ints]]:
    """From 0, for each target. Ties go by spelling, and the unknown symbol's is last."""
    context = held_out.context
    spellings = held_out.units.vocabulary.to_list()
    known = sorted(np.flatnonzero(held_out.known), key=spellings.__getitem__)
    places = np.full(len(spellings), len(known))
    places[known] = range(len(known))
    targets = places[held_out.targets]
    counts = held_out.counts(max(orders))

    def ranks_by(levels: list[Level]) -> Ints:
        firsts = np.cumsum([0, *(len(level.sizes) for level in levels)])
        pairs = zip(levels, firsts, strict=False)
        contexts = np.column_stack([np.where(v.contexts < 0, -1, v.contexts + f) for v, f in pairs])
        backoffs, sizes, *followers = map(np.concatenate, list(zip(*levels, strict=True))[1:])
        tables: Any = backoffs, np.cumsum(np.append(0, sizes)), *followers, held_out.n_symbols
        parts = (slice(*part) for part in even_ranges(len(targets), context.threads))
        return np.concatenate(context.map(lambda p: _rank(targets[p], contexts[p], *tables), parts))

    lower: list[Level] = []
    for n in range(1, max(orders) + 1):
        if n in orders:
            yield n, ranks_by([*lower, _level(held_out, counts, places, n, is_top=True)])
        if n < max(orders):
            lower.append(_level(held_out, counts, places, n, is_top=False))


def _level(held_out: HeldOut, counts: Counts, places: Ints, n: int, is_top: bool) -> Level:
    index, symbols = counts.index, held_out.units.symbols
    counted = (index.suffix_length >= n) & (counts.extends <= (index.depth if is_top else n))
    counted[: index.n_sequences if n == 1 else 0] = False
    firsts = np.flatnonzero(index.lcp[:-1] < n)
    adjusted = np.add.reduceat(counted, firsts, dtype=np.int64)
    starts = np.flatnonzero(index.lcp[:-1] < n - 1) if n > 1 else np.zeros(1, np.int64)
    firsts, adjusted = firsts[adjusted > 0], adjusted[adjusted > 0]
    owners = np.searchsorted(starts, firsts, "right") - 1

    queries = counts.queries[index.suffix_length[counts.queries] >= n]
    asked, numbers = np.unique(np.searchsorted(starts, queries, "right") - 1, return_inverse=True)
    kept = np.isin(owners, asked)
    firsts, adjusted, owners = firsts[kept], adjusted[kept], np.searchsorted(asked, owners[kept])
    taken = counts.discounts(n, is_top)[0][np.minimum(adjusted, 3)]
    totals, freed = (np.bincount(owners, weights, len(asked)) for weights in (adjusted, taken))
    contexts = np.full(len(held_out.scored), -1, np.int32)
    at = index.positions[queries].astype(np.int64) + n - 1 - held_out.n_train
    contexts[at] = np.where(totals[numbers] > 0, numbers, -1)
    return Level(
        contexts[held_out.scored],
        freed / np.maximum(totals, 1),
        np.bincount(owners, None, len(asked)),
        places[symbols[index.positions[firsts].astype(np.int64) + n - 1]],
        (adjusted - taken) / totals[owners],
    )


@kernel
def _rank(
    targets: Ints,
    contexts: Ints,
    backoffs: Floats,
    edges: Ints,
    places: Ints,
    shares: Floats,
    n_symbols: int,
) -> Ints:
    """The floor is the same for every symbol, so it is left out."""
    ranks, probabilities = np.zeros(len(targets), np.int64), np.zeros(n_symbols)
    for t in range(len(targets)):
        probabilities[:], weight = 0.0, 1.0
        for context in contexts[t, ::-1]:
            if context >= 0:
                for i in range(edges[context], edges[context + 1]):
                    probabilities[places[i]] += weight * shares[i]
                weight *= backoffs[context]
        own, rank = probabilities[targets[t]], 0
        for place in range(n_symbols):
            rank += (probabilities[place] > own) | (probabilities[place] == own) & (
                place < targets[t]
            )
        ranks[t] = rank
    return ranks
