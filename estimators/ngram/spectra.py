"""Counts of counts for every order, from one pass over the index."""

from collections.abc import Iterator

import numpy as np

from entrolab.arrays import Ints
from entrolab.estimator import Context

from ..compiled import kernel
from .entropy import Spectrum
from .index.suffixes import Index


def spectra(index: Index, context: Context) -> Iterator[tuple[Spectrum, Spectrum]]:
    """For N from 1 to the index's depth: the N-grams, and the first N−1 symbols of the same."""
    n_small = min(1024, max(16, (1 << 20) // index.depth))

    def tally(part: tuple[int, int]) -> tuple[Ints, Ints]:
        small = np.zeros((index.depth + 2, n_small), np.int64)
        size = part[1] - part[0]
        most = min(size, (size // n_small + index.n_sequences) * index.depth)
        others = np.empty((most, 4), np.uint32)
        n_others = _tally(index.lcp, index.suffix_length, *part, index.depth, small, others)
        return small, others[:n_others].copy()

    parts = context.map(tally, index.ranges(4 * context.threads, first=index.n_sequences))
    small = np.sum([part[0] for part in parts], axis=0).cumsum(axis=0)
    count, shortest, longest, n_ended = np.concatenate([part[1] for part in parts]).T

    def spectrum(length: int, counts: Ints, n_occurrences: int) -> Spectrum:
        listed = counts[(shortest <= length) & (length <= longest)]
        listed, repeats = np.unique(listed, return_counts=True)
        n_types = np.append(small[length], repeats)
        return Spectrum.of(np.append(np.arange(n_small), listed), n_types, n_occurrences)

    for n in range(1, index.depth + 1):
        total = int(np.maximum(index.lengths - (n - 1), 0).sum())
        if n == 1:
            contexts = Spectrum(np.array([total]), np.array([1]))
        else:  # An (N−1)-gram at a document's end is the context of nothing.
            contexts = spectrum(n - 1, count - n_ended * (longest == n - 1), total)
        yield spectrum(n, count, total), contexts


@kernel
def _tally(
    lcp: Ints, suffix_length: Ints, start: int, end: int, depth: int, small: Ints, others: Ints
) -> int:
    """Visit each run of suffixes with a common prefix: one repeated n-gram for a range of n.

    Most runs go into `small`, by count, as +1 where their range begins and −1 after it. One that
    is large, or in which a document ends, is listed as (count, shortest n, longest n, ended).
    """
    lengths, firsts = np.zeros(depth + 1, np.int64), np.zeros(depth + 1, np.int64)
    top = n_others = 0
    for rank in range(start + 1, end + 1):
        common, first = lcp[rank], rank - 1
        while common < lengths[top]:
            longest, first = lengths[top], firsts[top]
            top -= 1
            count, shortest, n_ended = rank - first, max(common, lengths[top]) + 1, 0
            while longest < depth and n_ended < count and suffix_length[first + n_ended] == longest:
                n_ended += 1
            if count < small.shape[1] and not n_ended:
                small[shortest, count] += 1
                small[longest + 1, count] -= 1
            else:
                others[n_others, 0], others[n_others, 1] = count, shortest
                others[n_others, 2], others[n_others, 3] = longest, n_ended
                n_others += 1
        if common > lengths[top]:
            top += 1
            lengths[top], firsts[top] = common, first
    return n_others
