"""Sources whose entropy rate is known, to check an estimator on."""

import string
from bisect import bisect
from collections.abc import Sequence
from functools import partial

import numpy as np

from entrolab.arrays import Floats
from entrolab.corpora.corpus import SHARES, Corpus, KnownSource
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError, require_number, require_whole

MAX_LENGTH = 10**9
MAX_TRANSITIONS = 1 << 22
UNIFORM_SHARE = 0.01
"""Of each Markov state's probability. It lets every state be reached, and soon."""

_LETTERS = string.ascii_lowercase.encode()
_FACES = b"123456789" + _LETTERS


def markov(
    order: int = 2,
    n_symbols: int = 4,
    concentration: float = 0.5,
    seed: int = 0,
    length: int = 1_000_000,
    test_length: int = 100_000,
) -> Corpus:
    """A stationary chain on letters, each state's next letter drawn from a Dirichlet prior."""
    require_whole("corpus.order", order, 0, 64)
    require_whole("corpus.n_symbols", n_symbols, 2, len(_LETTERS))
    require_number("corpus.concentration", concentration, 0.01, 1e6)
    require_whole("corpus.seed", seed, 0)
    if n_symbols ** (order + 1) > MAX_TRANSITIONS:
        raise EntrolabError(
            f"A chain has at most {MAX_TRANSITIONS:,} transitions, n_symbols^(order + 1). "
            "Lower corpus.order or corpus.n_symbols."
        )
    drawn = np.random.default_rng(seed).dirichlet([concentration] * n_symbols, n_symbols**order)
    table = (1 - UNIFORM_SHARE) * drawn + UNIFORM_SHARE / n_symbols
    name = f"markov (order {order}, {n_symbols} symbols, α {concentration:g}, seed {seed})"
    return _source(name, table, _LETTERS, seed, length, test_length)


def die(
    sides: int = 6,
    weights: Sequence[float] | None = None,
    seed: int = 0,
    length: int = 1_000_000,
    test_length: int = 100_000,
) -> Corpus:
    """Independent throws. `weights`, one for each side, load it."""
    require_whole("corpus.seed", seed, 0)
    if weights is not None and not isinstance(weights, list | tuple):
        raise EntrolabError(f"corpus.weights must be a list such as [1,1,2], not {weights}.")
    require_whole("The number of sides", sides if weights is None else len(weights), 2, len(_FACES))
    for weight in weights or ():
        require_number("Each of corpus.weights", weight, 1e-12, 1e12)
    table = np.array([weights or [1] * sides], float)
    shape = ":".join(f"{weight:g}" for weight in weights) if weights else f"{sides} sides"
    name = f"die ({shape}, seed {seed})"
    return _source(name, table / table.sum(), _FACES, seed, length, test_length)


def _source(
    name: str, table: Floats, symbols: bytes, seed: int, length: int, test_length: int
) -> Corpus:
    """Each split is a sample of its own. A shorter one is the start of a longer one."""
    require_whole("corpus.length", length, 1, MAX_LENGTH)
    require_whole("corpus.test_length", test_length, 1, MAX_LENGTH)
    shares = _stationary(table)
    rate = float(shares @ -(table * np.log2(table)).sum(axis=1))
    sources = {
        split: partial(_sample, table, shares, symbols, [seed, i + 1], test_length if i else length)
        for i, split in enumerate(SHARES)
    }
    return Corpus(name, sources, known_source=KnownSource(rate, length))


def _stationary(table: Floats) -> Floats:
    """A state is the last symbols as digits, the oldest first."""
    shares = np.full(len(table), 1 / len(table))
    while True:
        following = (shares[:, None] * table).reshape(-1, len(table)).sum(axis=0)
        if np.abs(following - shares).sum() < 1e-12:
            return following
        shares = (shares + following) / 2  # Half steps damp a chain that nearly cycles.


def _sample(table: Floats, shares: Floats, symbols: bytes, seed: list[int], length: int) -> Text:
    random, (n_states, n_symbols) = np.random.default_rng(seed), table.shape
    state = int(random.choice(n_states, p=shares))
    thresholds, drawn = table.cumsum(axis=1)[:, :-1].tolist(), bytearray()
    while len(drawn) < length:
        for uniform in random.random(min(1 << 16, length - len(drawn))).tolist():
            symbol = bisect(thresholds[state], uniform)
            drawn.append(symbols[symbol])
            state = (state * n_symbols + symbol) % n_states
    return Text.of([bytes(drawn)])
