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


class ByteModel:
    """The model of one document. Between chunks, its `arrays` are all that it has learned."""

    def __init__(self, data: Ints, limit_bytes: int) -> None:
        sizes = _slot_bits(len(data), limit_bytes)
        self.data, self.position = data, np.zeros(1, np.int64)
        self.contexts, self.match, self.mixer = Contexts(), LongMatch(max(sizes) + 1), Mixer()
        self.histories = [Histories(bits) for bits in sizes]

    @property
    def arrays(self) -> list[Ints]:
        contexts, match, mixer = self.contexts, self.match, self.mixer
        return [
            self.position,
            *(contexts.state, contexts.followers, match.latest, match.map, match.state),
            *(mixer.rows, mixer.last),
            *(array for history in self.histories for array in (history.table, history.map)),
        ]

    def predictions(
        self, context: Context, should_pause: Callable[[], bool] = bool
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield for each further chunk the probability that each bit got, and each byte's cost."""
        data, shape = self.data, (2, N_PREDICTORS, 8 * min(len(self.data), CHUNK_BYTES) + _PADDING)
        stretched, match_states = np.empty(shape, np.uint32), np.empty((2, shape[2]), np.uint8)
        mixing: list[Callable[[], tuple[Floats, Floats]]] = []
        for number, start in enumerate(range(self.position[0], len(data), CHUNK_BYTES)):
            end = min(start + CHUNK_BYTES, len(data))
            chunk, inputs, states = data[start:end], stretched[number % 2], match_states[number % 2]
            rows = zip(self.histories, self.contexts.hashes(chunk), inputs, strict=False)
            tasks: list[Any] = [partial(h.predict, chunk, hashes, row) for h, hashes, row in rows]
            tasks.append(partial(self.match.predict, data, start, end, inputs[-1], states))
            yield from context.map(call, [*mixing, *tasks])[: len(mixing)]
            mixing = [partial(self.mixer.mix, data, start, end, inputs, states)]
            self.position[0] = end
            if should_pause():
                break
        yield mixing[0]()
