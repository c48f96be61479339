"""95% intervals."""

import numpy as np

from entrolab.arrays import Floats, Ints

N_RESAMPLES = 2000
FEWEST_TRIALS = 20  # Costs are too skewed for Student's t on fewer.


def rate_interval(bits: Floats, sizes: Ints, least: float = 0.0) -> tuple[float, float] | None:
    """Return a 95% interval for Σ bits / Σ sizes, from resampling the blocks.

    It is the rate ± Student's t times the bootstrap's standard error. Plain percentiles would be
    too narrow when the blocks are few. The seed is fixed, so a record can be reproduced.
    """
    from scipy.special import stdtrit

    n = len(bits)
    if n < 2 or not sizes.all():
        return None
    drawn = np.random.default_rng(0).integers(n, size=(N_RESAMPLES, n))
    rates = bits[drawn].sum(axis=1) / sizes[drawn].sum(axis=1)
    margin = stdtrit(n - 1, 0.975) * rates.std() * np.sqrt(n / (n - 1))
    rate = bits.sum() / sizes.sum()
    return max(least, float(rate - margin)), float(rate + margin)


def mean_interval(values: Floats, repeats: Floats) -> tuple[float, float] | None:
    """Return Student's 95% interval for the mean of trials, each value `repeats` times."""
    from scipy.special import stdtrit

    if (n := repeats.sum()) < FEWEST_TRIALS or not np.ptp(values):
        return None
    mean = values @ repeats / n
    margin = stdtrit(n - 1, 0.975) * np.sqrt((values - mean) ** 2 @ repeats / (n - 1) / n)
    return max(0.0, float(mean - margin)), float(mean + margin)
