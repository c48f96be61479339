"""Cuts that depend on the text alone, so that every estimator's costs line up.

Each document is cut into pieces, whatever text it is part of, and consecutive pieces are merged
into blocks. So some documents have the same blocks whether they are a whole file or a group in one.
"""

from dataclasses import dataclass

import numpy as np

from entrolab.arrays import Ints
from entrolab.corpora.text import Text

MAX_BLOCKS = 32
MAX_PIECES_PER_DOCUMENT = 256
SHORTEST_PIECE_BYTES = 64


def piece_edges(text: Text) -> Ints:
    """Return the offsets that cut a document of n bytes into about √n / 4 equal pieces."""
    lengths = np.diff(text.edges)
    n_cuts = np.minimum(np.sqrt(lengths).astype(np.int64) // 4, lengths // SHORTEST_PIECE_BYTES)
    n_pieces = np.minimum(n_cuts + 1, MAX_PIECES_PER_DOCUMENT)
    document = np.repeat(np.arange(len(lengths)), n_pieces)
    number = np.arange(len(document)) - (np.cumsum(n_pieces) - n_pieces)[document]
    starts = text.edges[document] + lengths[document] * number // n_pieces[document]
    for _ in range(3):  # Step past UTF-8 continuation bytes.
        starts += (number > 0) & (text.array[starts] & 0xC0 == 0x80)
    return np.append(starts, len(text))


@dataclass(frozen=True, eq=False)
class Blocks:
    """Block i is the pieces from `firsts[i]` up to the next block's first."""

    firsts: Ints

    @classmethod
    def of(cls, piece_bytes: Ints) -> "Blocks":
        """Merge the pieces into at most `MAX_BLOCKS` blocks of about equal length."""
        ends = np.cumsum(piece_bytes)
        block = (ends - 1).clip(0) * MAX_BLOCKS // max(1, ends[-1])
        return cls(np.flatnonzero(np.diff(block, prepend=-1)))

    def sums(self, by_piece: Ints) -> Ints:
        return np.add.reduceat(by_piece, self.firsts, axis=-1)
