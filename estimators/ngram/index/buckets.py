"""The first step of the sort: a counting sort of suffixes by their leading symbols."""

import numpy as np

from entrolab.arrays import Ints
from entrolab.estimator import Context

from ...compiled import even_ranges, kernel, leading_zeros, prefetch
from .packed import U64, Packed, peek


def bucket_sort(
    packed: Packed, n: int, lead: int, depth: int, as_keys: bool, context: Context
) -> tuple[Ints, Ints, Ints]:
    """A counting sort by `lead` symbols. Gives an `Index`'s positions, lcp and suffix_length.

    With `as_keys`, each suffix's first `depth` symbols stand in place of its position.
    """
    n_buckets = 1 << (lead * packed.width)
    parts = even_ranges(n, min(context.threads, n // (4 * n_buckets) + 1))
    counts = np.zeros((len(parts), n_buckets), np.uint32)
    jobs = [(packed.words, packed.width, lead, *p, c) for p, c in zip(parts, counts, strict=True)]
    context.map(lambda job: _count_buckets(*job), jobs)
    lcp, suffix_length = np.empty(n + 1, np.uint8), np.empty(n, np.uint8)
    _lay_out_buckets(counts, packed.width, lead, depth, lcp, suffix_length)
    bucketed = np.empty(n, U64 if as_keys else np.uint32)
    context.map(lambda job: _fill_buckets(*job, as_keys * depth * packed.width, bucketed), jobs)
    return bucketed, lcp, suffix_length


@kernel
def _count_buckets(words: Ints, width: int, lead: int, start: int, end: int, counts: Ints) -> None:
    for position in range(start, end):
        counts[peek(words, position * width, lead * width)] += 1


@kernel
def _lay_out_buckets(
    counts: Ints, width: int, lead: int, depth: int, lcp: Ints, suffix_length: Ints
) -> None:
    """Turn each count into the rank where its suffixes go, and note what the lead alone tells."""
    rank, previous = 0, 0
    for bucket in range(counts.shape[1]):
        first = rank
        for part in range(counts.shape[0]):
            counts[part, bucket], rank = rank, rank + counts[part, bucket]
        if rank > first:
            length = 1
            while length < lead and (bucket >> (lead - 1 - length) * width) & ((1 << width) - 1):
                length += 1
            common = (leading_zeros(U64(bucket ^ previous)) - 64 + lead * width) // width
            suffix_length[first:rank] = depth if length == lead else length
            lcp[first:rank] = length
            lcp[first] = min(common, length) if first else 0
            previous = bucket
    lcp[rank] = 0


@kernel
def _fill_buckets(
    words: Ints, width: int, lead: int, start: int, end: int, ranks: Ints, n_bits: int, out: Ints
) -> None:
    for position in range(start, end):
        bucket = peek(words, position * width, lead * width)
        prefetch(out, U64(ranks[bucket] + 16))
        out[ranks[bucket]] = peek(words, position * width, n_bits) if n_bits else U64(position)
        ranks[bucket] += 1
