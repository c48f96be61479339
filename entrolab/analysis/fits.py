"""The limit h of a falling curve y(x), by least squares.

    power      y = h + A x^(β − 1)          Hilberg (1990), with a limit added
    stretched  y = h exp(A x^(β − 1))       Takahira, Tanaka-Ishii and Dębowski (2016)

With β fixed, each is a straight line in x^(β − 1): the first of y, and the second of ln y.
"""

from dataclasses import dataclass

import numpy as np

from entrolab.arrays import Floats

FORMS = ("power", "stretched")
FEWEST_POINTS = 5  # Three go to the parameters, and the rest show how well the form fits.

_FALLS = np.geomspace(0.005, 5, 4000)  # The values of 1 − β that are tried.


@dataclass(frozen=True)
class Fit:
    limit: float
    low: float
    high: float
    """The limits that an F test at 95% does not reject, whatever A and β are."""
    beta: float
    scale: float


def fit_limit(x: Floats, y: Floats, form: str) -> Fit:
    """Return the best fit with A at least 0 and h between 0 and the highest y."""
    from scipy.special import stdtrit

    values = y if form == "power" else np.log(y)
    powers = (x / x.min()) ** -_FALLS[:, None]
    mean_power, mean = powers.mean(axis=1), values.mean()
    spread = ((powers - mean_power[:, None]) ** 2).sum(axis=1)
    scales = np.maximum(powers @ (values - mean) / spread, 0)
    free_limits = mean - scales * mean_power
    free_errors = ((free_limits[:, None] + scales[:, None] * powers - values) ** 2).sum(axis=1)
    # Moving h by d from its best value for a β adds d² times this to the squared error.
    stiffness = len(x) * spread / (powers**2).sum(axis=1)
    limits = np.maximum(free_limits, 0) if form == "power" else free_limits
    errors = free_errors + stiffness * (limits - free_limits) ** 2

    best, freedom = int(errors.argmin()), len(x) - 3
    allowed = errors[best] * (1 + stdtrit(freedom, 0.975) ** 2 / freedom)
    kept = errors <= allowed
    reach = np.sqrt((allowed - free_errors[kept]) / stiffness[kept])
    ends = (free_limits[kept] - reach).min(), (free_limits[kept] + reach).max()
    found = np.array([limits[best], *ends])
    limit, low, high = np.clip(found if form == "power" else np.exp(found), 0, y.max()).tolist()
    scale = powers[best] @ (values - limits[best]) / (powers[best] @ powers[best])
    fall = float(_FALLS[best])
    return Fit(limit, low, high, 1 - fall, float(scale * x.min() ** fall))
