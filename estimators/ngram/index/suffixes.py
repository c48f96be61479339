"""The sorted index that serves every order of F_N and of Kneser-Ney.

Symbols are whole numbers, and 0 stands before each sequence (a document or a sentence). All
suffixes are sorted by their first `depth` symbols, so the occurrences of any n-gram lie together.
A suffix ends before the next 0: no n-gram crosses from one sequence into the next.

Suffixes are first sorted into buckets by their leading symbols. Then, a cache-sized range at a
time, those still tied are sorted by their next few symbols, round after round.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise

import numpy as np

from entrolab.arrays import Ints
from entrolab.estimator import Context
from entrolab.runtime.progress import Advance

from ...compiled import even_ranges, kernel
from ..limits import DEEPEST_KEY_SORT
from .buckets import bucket_sort
from .packed import Packed
from .rounds import sort_round, sort_whole_keys

BUCKET_BITS = 16
RANGE_SUFFIXES = 1 << 15
MOST_EXCERPT_WORDS = 8

Task = tuple[int, int, int]  # Ranks from, ranks to, and the depth to which they are sorted.


@dataclass(frozen=True, eq=False)
class Index:
    """Arrays by rank. Suffixes that start with 0 come first, and a suffix before its extensions."""

    positions: Ints
    lcp: Ints
    """The longest common prefix with the suffix before, at most `depth`. It ends with a 0."""
    suffix_length: Ints
    """The suffix's length, at most `depth`."""
    lengths: Ints
    """Of the sequences, without their 0."""
    depth: int

    @property
    def n_sequences(self) -> int:
        return len(self.lengths)

    def rotated(self, shift: int) -> "Index":
        """Return the index of the symbols shifted left. No suffix outlasts its sequence."""
        positions = np.empty_like(self.positions)
        _shift_positions(self.positions, shift, positions)
        return replace(self, positions=positions)

    def ranges(self, n_parts: int, first: int = 0) -> list[tuple[int, int]]:
        """About equal ranges of ranks, such that no n-gram lies in two."""
        length = len(self.suffix_length)
        starts = (first + start for start, _ in even_ranges(length - first, n_parts))
        return list(pairwise(sorted({*(_group_end(self.lcp, s, 1) for s in starts), length})))


def build_index(symbols: Ints, depth: int, context: Context, need_positions: bool = True) -> Index:
    """Without `need_positions` the sort is quicker, and `positions` is empty.

    `suffix_length` is then only sure for a suffix that shares its whole length with a neighbour.
    """
    n = len(symbols)
    lengths = np.diff(np.flatnonzero(symbols == 0), append=n) - 1
    with context.progress("Sorting", n if depth <= DEEPEST_KEY_SORT else None) as advance:
        if depth > DEEPEST_KEY_SORT:
            return _from_suffix_array(symbols, lengths, depth, context)
        packed = Packed.of(symbols, context)
        del symbols  # If the caller has let go of them too, that lowers the peak.
        lead = min(depth, max(1, BUCKET_BITS // packed.width))
        as_keys = not need_positions and depth * packed.width <= 64
        index = Index(*bucket_sort(packed, n, lead, depth, as_keys, context), lengths, depth)
        refine = partial(_refine, index, packed, need_positions, advance)
        tasks = _tasks(index, 0, n, lead)
        while tasks:
            tasks.sort(key=lambda task: task[0] - task[1])  # Longest first, to finish together.
            tasks = list(chain.from_iterable(context.map(refine, tasks)))
    if not need_positions:
        return replace(index, positions=np.empty(0, np.uint32))
    _measure_suffix_lengths(index, context)
    return index


def _tasks(index: Index, start: int, end: int, depth: int) -> list[Task]:
    """Ranges of whole tie groups: several small ones together, or a large one alone."""
    tasks = []
    while start < end and depth < index.depth:
        stop = end
        if end - start > RANGE_SUFFIXES:
            stop = _group_start(index.lcp, start + RANGE_SUFFIXES, depth)
            if stop == start:
                stop = _group_end(index.lcp, start + RANGE_SUFFIXES, depth)
        tasks.append((start, stop, depth))
        start = stop
    return tasks


def _refine(
    index: Index, packed: Packed, need_positions: bool, advance: Advance, task: Task
) -> list[Task]:
    """Finish a small range. Take a large one a round further, and return its parts."""
    start, end, depth = task
    arrays = index.positions[start:end], index.lcp[start : end + 1], index.suffix_length[start:end]
    if index.positions.dtype == np.uint64:
        sort_whole_keys(arrays, depth, index.depth, packed.width)
        advance(end - start)
        return []
    slots = np.arange(end - start, dtype=np.uint32)
    if end - start > RANGE_SUFFIXES:
        _, depth = sort_round(packed, arrays, slots, depth, index.depth, need_positions)
        advance((end - start) * (depth == index.depth))
        return _tasks(index, start, end, depth)
    # Reading all that the rounds need at once spares a miss of the cache in each of them.
    positions, n_words = arrays[0], -((depth - index.depth) * packed.width // 64)
    if is_copied := 2 <= n_words <= MOST_EXCERPT_WORDS:
        packed, arrays = packed.excerpts(positions, depth, n_words), (slots.copy(), *arrays[1:])
    while depth < index.depth:
        slots, depth = sort_round(packed, arrays, slots, depth, index.depth, need_positions)
    if is_copied and need_positions:
        positions[:] = positions.take(arrays[0])
    advance(end - start)
    return []


def _from_suffix_array(symbols: Ints, lengths: Ints, depth: int, context: Context) -> Index:
    from pydivsufsort import divsufsort, kasai

    positions = context.stoppably(lambda _: divsufsort(symbols))
    lcp, suffix_length = np.zeros(len(symbols) + 1, np.uint16), np.empty(len(symbols), np.uint16)
    index = Index(positions.astype(np.uint32), lcp, suffix_length, lengths, depth)
    _measure_suffix_lengths(index, context)
    common = context.stoppably(lambda _: kasai(symbols, positions))
    np.minimum(common[:-1], suffix_length[1:], out=lcp[1:-1], casting="unsafe")
    return index


def _measure_suffix_lengths(index: Index, context: Context) -> None:
    by_position = np.empty_like(index.suffix_length)
    _suffix_lengths_by_position(index.lengths, index.depth, by_position)

    def gather(part: tuple[int, int]) -> None:
        ranks = slice(*part)
        by_position.take(index.positions[ranks], out=index.suffix_length[ranks], mode="clip")

    context.map(gather, even_ranges(len(by_position), len(by_position) // (1 << 20) + 1))


@kernel
def _suffix_lengths_by_position(lengths: Ints, depth: int, suffix_length: Ints) -> None:
    position = 0
    for length in lengths:
        for left in range(length + 1, 0, -1):
            suffix_length[position] = min(left, depth)
            position += 1


@kernel
def _shift_positions(positions: Ints, shift: int, shifted: Ints) -> None:
    for rank in range(len(positions)):
        shifted[rank] = positions[rank] - shift + len(positions) * (positions[rank] < shift)


@kernel
def _group_start(lcp: Ints, rank: int, depth: int) -> int:
    while lcp[rank] >= depth:
        rank -= 1
    return rank


@kernel
def _group_end(lcp: Ints, rank: int, depth: int) -> int:
    while lcp[rank] >= depth:
        rank += 1
    return rank
