"""The cost of what a model's own units leave out: unknown symbols' spelling, and whitespace."""

import numpy as np

from entrolab.arrays import Floats, Ints
from entrolab.estimator import Context

from ..compiled import kernel
from .smoothing import Counts
from .symbols.strings import BOUNDARY, LINE_END, N_RESERVED, Strings
from .symbols.units import Units

SPELLING_ORDER = 4
N_SPELLING_SYMBOLS = 257  # Every byte, and the end of the string.
PRIOR_LINES = 100  # With no training text, whitespace is coded as if these plain lines were seen.

_START, _MIDDLE, _END = range(3)


def spelling_bits(vocabulary: Strings, known: Ints, wanted: Ints, context: Context) -> Floats:
    """The cost of each `wanted` string, and its end, by a byte 4-gram of the `known` strings."""
    if not len(wanted):
        return np.zeros(0)
    distinct, which = np.unique(wanted, return_inverse=True)
    strings = vocabulary.take(np.concatenate([known, distinct]))
    starts = strings.edges + 2 * np.arange(len(strings) + 1)  # BOUNDARY, the bytes, LINE_END.
    symbols = np.empty(starts[-1], np.uint16)
    _lay_out(strings.data, strings.edges, symbols)
    n_train = int(starts[len(known)])
    counts = Counts.of(symbols, n_train, n_train, SPELLING_ORDER, context)
    [(_, model)] = counts.models([SPELLING_ORDER], N_SPELLING_SYMBOLS)
    bits = -np.log2(model.probabilities) * (symbols[n_train:] != BOUNDARY)
    return np.add.reduceat(bits, starts[len(known) : -1] - n_train)[which]


def gap_bits(words: Units, gaps: Units, context: Context) -> Floats:
    """The cost of the whitespace before each word and line end of the last text.

    A run seen c times at its place in the line has probability c / (n + d + 1), where n runs, d of
    them distinct, were seen there. The rest is the probability of an unseen run, which is spelled.
    """
    places = np.full(len(words.symbols), _MIDDLE, np.uint8)
    places[1:][words.symbols[:-1] == BOUNDARY] = _START
    places[words.symbols == LINE_END] = _END
    places[words.symbols == BOUNDARY] = 3  # No run; counted in a row that is then dropped.
    n_runs, n_train = len(gaps.vocabulary), words.last_start
    counts = np.zeros(4 * n_runs, np.int64)
    for start in range(0, n_train, 1 << 20):
        part = slice(start, min(start + (1 << 20), n_train))
        counts += np.bincount(
            places[part] * np.int64(n_runs) + gaps.symbols[part], None, 4 * n_runs
        )
    table = counts.reshape(4, n_runs)[:3]
    known = np.flatnonzero(table.any(axis=0))
    n_seen, n_distinct = table.sum(axis=1), np.count_nonzero(table, axis=1)
    if not n_train:
        runs = gaps.vocabulary.to_list()
        for place, plain in ((_START, b""), (_MIDDLE, b" "), (_END, b"\n")):
            n_seen[place], n_distinct[place] = PRIOR_LINES, 1
            if plain in runs:
                table[place, runs.index(plain)] = PRIOR_LINES
    scored = words.symbols[n_train:] != BOUNDARY
    place, run = places[n_train:][scored], gaps.symbols[n_train:][scored]
    count = table[place, run]
    share = np.where(count > 0, count, n_distinct[place] + 1) / (n_seen + n_distinct + 1)[place]
    bits = -np.log2(share)
    bits[count == 0] += spelling_bits(gaps.vocabulary, known, run[count == 0], context)
    return bits


@kernel
def _lay_out(data: Ints, edges: Ints, symbols: Ints) -> None:
    for i in range(len(edges) - 1):
        symbols[edges[i] + 2 * i] = BOUNDARY
        for k in range(edges[i], edges[i + 1]):
            symbols[k + 2 * i + 1] = data[k] + N_RESERVED
        symbols[edges[i + 1] + 2 * i + 1] = LINE_END
