"""The context-mixing model, run over a document a chunk at a time.

A predictor's state depends on the text alone, never on the mixer. So each runs through a whole
chunk by itself, fetching its memory ahead, while the mixer works on the chunk before.
"""

from collections.abc import Callable, Iterator
from functools import partial
from operator import call
from typing import Any

import numpy as np

from entrolab.arrays import Floats, Ints
from entrolab.estimator import Context

from .contexts import MOST_SLOT_BITS, Contexts
from .histories import SLOT_BYTES, Histories
from .long_match import LongMatch
from .mixer import N_PREDICTORS, Mixer

CHUNK_BYTES = 1 << 14
_PADDING = 16  # Between the predictors' rows, so that they do not fight over one set of the cache.


def _slot_bits(n_bytes: int, limit_bytes: int) -> list[int]:
    most = max(8, (n_bytes // 2).bit_length() + 2 * (n_bytes < 1 << 18))
    while most > 8 and sum(SLOT_BYTES << min(most, own) for own in MOST_SLOT_BITS) > limit_bytes:
        most -= 1
    return [min(most, own) for own in MOST_SLOT_BITS]


def table_bytes(n_bytes: int, limit_bytes: int) -> int:
    return sum(SLOT_BYTES << bits for bits in _slot_bits(n_bytes, limit_bytes))


def predictions(data: Ints, limit_bytes: int, context: Context) -> Iterator[tuple[Floats, Floats]]:
    """For each chunk: the probability that each bit got, and the cost of each byte."""
    sizes = _slot_bits(len(data), limit_bytes)
    contexts, match, mixer = Contexts(), LongMatch(max(sizes) + 1), Mixer()
    histories = [Histories(bits) for bits in sizes]
    shape = 2, N_PREDICTORS, 8 * min(len(data), CHUNK_BYTES) + _PADDING
    stretched, match_states = np.empty(shape, np.uint32), np.empty((2, shape[2]), np.uint8)
    mixing: list[Callable[[], tuple[Floats, Floats]]] = []
    for number, start in enumerate(range(0, len(data), CHUNK_BYTES)):
        end, own, states = (
            min(start + CHUNK_BYTES, len(data)),
            stretched[number % 2],
            match_states[number % 2],
        )
        chunk = data[start:end]
        rows = zip(histories, contexts.hashes(chunk), own, strict=False)
        tasks: list[Any] = [
            partial(history.predict, chunk, hashes, row) for history, hashes, row in rows
        ]
        tasks.append(partial(match.predict, data, start, end, own[-1], states))
        yield from context.map(call, [*mixing, *tasks])[: len(mixing)]
        mixing = [partial(mixer.mix, data, start, end, own, states)]
    yield mixing[0]()
