"""95% intervals."""

import numpy as np

from entrolab.arrays import Floats, Ints

N_BATCHES = 4
GROWTH_EXPONENT = 2 / 3  # A batch is 8 blocks, and the text 4 batches: log 4 / log 8.
FEWEST_TRIALS = 20  # Costs are too skewed for Student's t on fewer.

_STUDENTS_T = {2: 12.7062, 3: 4.3027, 4: 3.1824}  # At 97.5%, by the number of batches.


def rate_interval(bits: Floats, sizes: Ints, least: float = 0.0) -> tuple[float, float] | None:
    """Return a 95% interval for Σ bits / Σ sizes over consecutive blocks, by batch means.

    Real text drifts over every scale, so short blocks are far from independent. The standard error
    is therefore that of four long batches. Where it has grown from the blocks to the batches, it
    is taken to grow by the same power law from the batches to the whole text. Four batches may
    agree by chance, so the margin is at least the blocks' own standard error.
    """
    if np.count_nonzero(sizes) < 2:
        return None
    rate = float(bits.sum() / sizes.sum())
    residuals = bits - rate * sizes
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    batch = np.minimum(middles * N_BATCHES, N_BATCHES - 1).astype(np.int64)
    by_batch = np.bincount(batch, residuals)[np.bincount(batch, sizes) > 0]

    def standard_error(parts: Ints) -> float:
        return float(np.sqrt(parts @ parts * len(parts) / (len(parts) - 1)) / sizes.sum())

    of_blocks, of_batches = standard_error(residuals), standard_error(by_batch)
    growth = (of_batches / of_blocks) ** GROWTH_EXPONENT if of_batches > of_blocks else 1.0
    margin = max(_STUDENTS_T[len(by_batch)] * of_batches * growth, of_blocks)
    return max(least, rate - margin), rate + margin


def mean_interval(values: Floats, repeats: Floats) -> tuple[float, float] | None:
    """Return Student's 95% interval for the mean of trials, each value `repeats` times."""
    from scipy.special import stdtrit

    if (n := repeats.sum()) < FEWEST_TRIALS or not np.ptp(values):
        return None
    mean = values @ repeats / n
    margin = stdtrit(n - 1, 0.975) * np.sqrt((values - mean) ** 2 @ repeats / (n - 1) / n)
    return max(0.0, float(mean - margin)), float(mean + margin)
