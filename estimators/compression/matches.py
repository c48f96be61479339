"""The longest earlier match at every position, in linear time.

Among the suffixes that start earlier, the longest match is with one of the two that are nearest in
sorted order. And each of those two matches is at most one shorter than at the position before.
"""

import math

import numpy as np
from pydivsufsort import divsufsort

from entrolab.arrays import Floats, Ints
from entrolab.estimator import Context

from ..compiled import AHEAD, even_ranges, kernel, prefetch


def match_sums(symbols: Ints, context: Context) -> Floats:
    """Return Σ log2(i) / L_i, Σ L_i / log2(i) and Σ L_i. The symbols follow one 0."""
    with context.progress("Sorting", None):
        positions = context.stoppably(lambda _: divsufsort(symbols))
        neighbours = np.empty((len(symbols), 2), positions.dtype)
        _earlier_neighbours(positions, neighbours)
        del positions

        def measure(part: tuple[int, int]) -> Floats:
            return _sums(symbols, neighbours, *part)

        return np.sum(context.map(measure, even_ranges(len(symbols), context.threads)), axis=0)


@kernel
def _earlier_neighbours(positions: Ints, neighbours: Ints) -> None:
    """Position 0 is a boundary and matches nothing, so it stands for no neighbour.

    The part of `positions` that has been read holds the stack of those still without a second.
    """
    top = 0
    for rank in range(len(positions) + 1):
        prefetch(neighbours, np.uint64(2 * positions[min(rank + AHEAD, len(positions) - 1)]))
        position = positions[rank] if rank < len(positions) else -1
        while top and positions[top - 1] > position:
            top -= 1
            neighbours[positions[top], 0] = positions[top - 1] if top else 0
            neighbours[positions[top], 1] = max(position, 0)
        if rank < len(positions):
            positions[top] = position
            top += 1


@kernel
def _extended(symbols: Ints, here: int, there: int, length: int) -> int:
    while here + length < len(symbols) and symbols[here + length]:
        if symbols[here + length] != symbols[there + length]:
            break
        length += 1
    return length


@kernel
def _sums(symbols: Ints, neighbours: Ints, start: int, end: int) -> Floats:
    rates = inverses = lengths = 0.0
    left = right = 0
    for position in range(start, end):
        for side in range(2):
            prefetch(symbols, np.uint64(neighbours[min(position + AHEAD, end - 1), side]))
        left = _extended(symbols, position, neighbours[position, 0], max(left - 1, 0))
        right = _extended(symbols, position, neighbours[position, 1], max(right - 1, 0))
        if position > 1:
            length, log = max(left, right) + 1, math.log2(position)
            rates += log / length
            inverses += length / log
            lengths += length
    return np.array([rates, inverses, lengths])
