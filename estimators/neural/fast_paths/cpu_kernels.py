"""Fused CPU kernels for operations that take torch several passes over memory.

Rows are taken by index. numba does not know that those of a `for` loop are contiguous, and would
gather each vector element by element.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...compiled import vector_kernel

F32 = np.float32
Float32s = NDArray[np.float32]


@vector_kernel
def _exp(x: Any) -> Any:
    """e^x = 2^k e^r with |r| ≤ ln 2 / 2, to about 1e-7. Unlike a library call, it vectorises."""
    x = min(max(x, F32(-87)), F32(87))
    k = np.floor(x * F32(1.44269504) + F32(0.5))
    r = x - k * F32(0.693359375) + k * F32(2.12194440e-4)  # ln 2 in two parts, the first exact.
    series = F32(1 / 5040)
    series = ((series * r + F32(1 / 720)) * r + F32(1 / 120)) * r + F32(1 / 24)
    series = (((series * r + F32(1 / 6)) * r + F32(1 / 2)) * r + F32(1)) * r + F32(1)
    return series * np.int32((np.int32(k) + np.int32(127)) << np.int32(23)).view(F32)


@vector_kernel
def gelu_in_place(values: Float32s) -> None:
    """The tanh form: x (1 + tanh u) / 2 = x / (1 + e^(−2u)), u = √(2/π) (x + 0.044715 x³)."""
    for i in range(len(values)):
        x = values[i]
        values[i] = x / (F32(1) + _exp(x * (F32(-1.5957691216) - F32(0.0713548163) * x * x)))


@vector_kernel
def add_exponentials(logits: Float32s, peaks: Float32s, sums: Float32s) -> None:
    """Add a slice of logits to an online softmax, kept for each column as Σ e^(logit − peak)."""
    higher = peaks.copy()
    for k in range(len(logits)):
        row = logits[k]
        for i in range(len(row)):
            higher[i] = row[i] if row[i] > higher[i] else higher[i]
    added = np.zeros(len(sums), F32)
    for k in range(len(logits)):
        row = logits[k]
        for i in range(len(row)):
            added[i] += _exp(row[i] - higher[i]) + (row[i] - row[i])  # Keeps a NaN a NaN.
    for i in range(len(sums)):
        sums[i] = sums[i] * _exp(peaks[i] - higher[i]) + added[i]
        peaks[i] = higher[i]


@vector_kernel
def add_divergence(
    start: int,
    logits: Float32s,
    reference: Float32s,
    peaks: Float32s,
    reference_peaks: Float32s,
    gaps: Float32s,
    tops: NDArray[np.int32],
) -> None:
    """Add a slice's Σ e^(reference − peak) (reference − logit), and note each side's top token."""
    added, own_tops, reference_tops = np.zeros(len(gaps), F32), tops[0], tops[1]
    for k in range(len(logits)):
        own, other, token = logits[k], reference[k], np.int32(start + k)
        for i in range(len(own)):
            added[i] += _exp(other[i] - reference_peaks[i]) * (other[i] - own[i])
        for i in range(len(own)):
            own_tops[i] = token if own[i] == peaks[i] else own_tops[i]
        for i in range(len(own)):
            reference_tops[i] = token if other[i] == reference_peaks[i] else reference_tops[i]
    for i in range(len(gaps)):
        gaps[i] += added[i]


@vector_kernel
def causal_exponentials(scores: Float32s, positions: NDArray[np.int32], sums: Float32s) -> None:
    """Replace scores by e^(score − peak), or 0 for later keys, and sum each column.

    There is a row for each key, and a column for each query, which stands at its position.
    """
    peaks, totals = np.full(len(sums), F32(-3e38)), np.zeros(len(sums), F32)
    for key in range(positions.min(), len(scores)):
        row = scores[key]
        for i in range(len(row)):
            row[i] = row[i] if key <= positions[i] else F32(-3e38)
    for key in range(len(scores)):
        row = scores[key]
        for i in range(len(row)):
            peaks[i] = row[i] if row[i] > peaks[i] else peaks[i]
    for key in range(len(scores)):
        row = scores[key]
        for i in range(len(row)):
            gap = row[i] - peaks[i]
            # Smaller weights count for nothing, and as denormals would slow the next product.
            weight = _exp(max(gap, F32(-60))) * F32(gap > F32(-60)) + (gap - gap)
            row[i] = weight
            totals[i] += weight
    sums[:] = totals
