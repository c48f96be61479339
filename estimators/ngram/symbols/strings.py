"""Many short byte strings in one buffer, and numbering them by first occurrence."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from entrolab.arrays import Ints

from ...compiled import AHEAD, kernel, prefetch

BOUNDARY, LINE_END = 0, 1
"""Reserved numbers. In an array of lengths, 0 and −1 stand for them."""
N_RESERVED = 2

U64 = np.uint64
_MIX = U64(0x9E3779B97F4A7C15)
_LONG = U64(0xFF << 56)


@dataclass(frozen=True, eq=False)
class Strings:
    """String i is `data[edges[i]:edges[i + 1]]`."""

    data: Ints
    edges: Ints

    @classmethod
    def of(cls, strings: Sequence[bytes]) -> "Strings":
        data = np.frombuffer(b"".join(strings), np.uint8).copy()
        return cls(data, np.cumsum([0, *map(len, strings)], dtype=np.int64))

    @classmethod
    def gather(cls, data: Ints, starts: Ints, lengths: Ints) -> "Strings":
        edges = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        gathered = np.empty(edges[-1], np.uint8)
        _gather(_read_only(data), starts, edges, gathered)
        return cls(gathered, edges)

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.edges)

    def take(self, numbers: Ints) -> "Strings":
        starts = self.edges[numbers]
        return Strings.gather(self.data, starts, self.edges[1:][numbers] - starts)

    def to_list(self) -> list[bytes]:
        data = self.data.tobytes()
        return [data[start:end] for start, end in pairwise(self.edges.tolist())]


def _read_only(data: Ints) -> Ints:
    """Texts are read-only arrays. Making all of them so spares a second compilation."""
    view = data.view()
    view.flags.writeable = False
    return view


def intern(data: Ints, starts: Ints, lengths: Ints, n_expected: int = 0) -> tuple[Ints, Strings]:
    """Number these pieces of `data`. Also return the string of each number, the reserved empty."""
    pieces = _read_only(data), starts, lengths
    keys, numbers = np.empty(len(starts), U64), np.empty(len(starts), np.uint32)
    _make_keys(*pieces, keys)
    firsts = np.empty(len(starts) + N_RESERVED, np.int64)
    table = np.zeros((1 << max(10, n_expected.bit_length() + 1), 2), U64)
    done, n_distinct = 0, N_RESERVED
    while True:
        done, n_distinct = _intern(*pieces, keys, table, numbers, firsts, done, n_distinct)
        if done == len(starts):
            break
        table, full = np.zeros((4 * len(table), 2), U64), table
        _rehash(full, table)
    firsts = firsts[N_RESERVED:n_distinct]
    found = Strings.gather(data, starts[firsts], lengths[firsts])
    return numbers, Strings(found.data, np.concatenate([[0] * N_RESERVED, found.edges]))


def merge(parts: Sequence[Strings]) -> tuple[list[Ints], Strings]:
    """One vocabulary from several that `intern` made, with the new numbers of each."""
    edges = np.cumsum([0, *map(len, parts)])
    lengths = np.concatenate([part.lengths for part in parts])
    starts = np.cumsum(lengths) - lengths
    lengths[edges[:-1] + LINE_END] = -LINE_END
    data = np.concatenate([part.data for part in parts])
    numbers, merged = intern(data, starts, lengths, n_expected=len(starts) // 2)
    return np.split(numbers, edges[1:-1]), merged


@kernel
def _gather(data: Ints, starts: Ints, edges: Ints, gathered: Ints) -> None:
    for i in range(len(starts)):
        for k in range(edges[i + 1] - edges[i]):
            gathered[U64(edges[i] + k)] = data[U64(starts[i] + k)]


@kernel
def _home(key: np.uint64, table: Ints) -> np.uint64:
    return ((key ^ key >> U64(29)) * _MIX >> U64(32)) & U64(len(table) - 1)


@kernel
def _make_keys(data: Ints, starts: Ints, lengths: Ints, keys: Ints) -> None:
    """A string of up to 7 bytes is its own key. A longer one's key is a hash."""
    for i in range(len(starts)):
        start, length, key = starts[i], lengths[i], U64(0)
        for at in range(start, start + max(length, 1), 8):
            spare = U64(64 - 8 * min(8, max(start + length - at, 1)))
            word = U64(0)
            if at + 8 <= len(data):  # Eight loads in a row, which the compiler makes one.
                for k in range(8):
                    word |= U64(data[U64(at + k)]) << U64(8 * k)
            else:
                for k in range(len(data) - at):
                    word |= U64(data[at + k]) << U64(8 * k)
            key = (key ^ key >> U64(32)) * _MIX + (word << spare >> spare)
        keys[i] = key | U64(length) << U64(56) if length < 8 else key * _MIX >> U64(8) | _LONG


@kernel
def _intern(
    data: Ints,
    starts: Ints,
    lengths: Ints,
    keys: Ints,
    table: Ints,
    numbers: Ints,
    firsts: Ints,
    done: int,
    n_distinct: int,
) -> tuple[int, int]:
    """Carry on until the table of (key, number) is half full. Hashed strings are compared too."""
    for i in range(done, len(starts)):
        prefetch(table, U64(2) * _home(keys[U64(min(i + AHEAD, len(keys) - 1))], table))
        start, length, key = starts[i], lengths[i], keys[i]
        if length <= 0:
            numbers[i] = -length
            continue
        if 2 * n_distinct > len(table):
            return i, n_distinct
        slot = _home(key, table)
        while table[slot, 0]:
            if table[slot, 0] == key:
                if length < 8:
                    break
                other, k = firsts[table[slot, 1]], 0
                if lengths[other] == length:
                    while k < length and data[U64(starts[other] + k)] == data[U64(start + k)]:
                        k += 1
                if k == length:
                    break
            slot = (slot + U64(1)) & U64(len(table) - 1)
        if not table[slot, 0]:
            table[slot, 0], table[slot, 1] = key, n_distinct
            firsts[n_distinct] = i
            n_distinct += 1
        numbers[i] = table[slot, 1]
    return len(starts), n_distinct


@kernel
def _rehash(full: Ints, table: Ints) -> None:
    for i in range(len(full)):
        if full[i, 0]:
            slot = _home(full[i, 0], table)
            while table[slot, 0]:
                slot = (slot + U64(1)) & U64(len(table) - 1)
            table[slot, 0], table[slot, 1] = full[i, 0], full[i, 1]
