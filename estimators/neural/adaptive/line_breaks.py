"""Where lines end. A transformer counts columns badly, and many books are wrapped at a width.

The log odds of the token that ended the last line are shifted by weights that belong to the column,
and every other token's probability is renormalised. The weights learn as `blending`'s do.
"""

import math
from typing import NamedTuple

import numpy as np

from entrolab.arrays import Floats, Ints

from ...compiled import kernel
from ...subwords import Tokens

BIN_BYTES = (1, 3, 9)  # Coarse bins learn soon, and fine ones well.
LAST_COLUMN = 255
RATE = 0.2
MAX_PROBABILITY = 0.999  # Above this, 1 − p has too few digits in float32 to divide by.


class LineBreaks(NamedTuple):
    """Both arrays depend only on the tokens before each position."""

    tokens: Ints
    """The token that ended the document's last line, or −1."""
    columns: Ints

    @classmethod
    def of(cls, tokens: Tokens, spellings: list[bytes]) -> "LineBreaks":
        breaks = np.array([b"\n" in spelling or b"\r" in spelling for spelling in spellings])
        places, is_break = np.arange(len(tokens.ids)), breaks[tokens.ids]
        firsts = np.repeat(tokens.edges[:-1], np.diff(tokens.edges))

        def last(mask: Ints) -> Ints:
            return np.maximum.accumulate(np.append(-1, np.where(mask, places, -1)[:-1]))

        ending = last(is_break & ((places == firsts) | ~np.roll(is_break, 1)))
        starts = np.append(0, tokens.ends)
        columns = starts[:-1] - starts[np.maximum(last(is_break) + 1, firsts)]
        found = np.where(ending >= firsts, tokens.ids[ending], -1)
        return cls(found, np.minimum(columns, LAST_COLUMN))


@kernel
def shift_line_breaks(probabilities: Floats, scored: Ints, columns: Ints) -> None:
    """Rescale in place. Both tables' columns are the token, its candidates and the line break."""
    weights = np.zeros((len(BIN_BYTES), LAST_COLUMN + 1))
    squares = np.full(weights.shape, 0.1)
    for t in range(len(scored)):
        p, line_break = probabilities[t, -1], scored[t, -1]
        if line_break < 0 or p > MAX_PROBABILITY:
            continue
        odds = p / (1 - p)
        for i, width in enumerate(BIN_BYTES):
            odds *= math.exp(weights[i, columns[t] // width])
        q = min(odds / (1 + odds), MAX_PROBABILITY)
        for k in range(scored.shape[1]):
            probabilities[t, k] *= q / p if scored[t, k] == line_break else (1 - q) / (1 - p)
        error = (scored[t, 0] == line_break) - q
        for i, width in enumerate(BIN_BYTES):
            own = i, columns[t] // width
            squares[own] += error * error
            weights[own] += RATE * error / math.sqrt(squares[own])
