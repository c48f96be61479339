"""One round of the sort: suffixes that are still tied are ordered by their next few symbols.

A round sorts 64-bit keys (tie group, symbols, slot) by value, which numpy does with vector
instructions. The arrays are a range of those of an `Index`, and `slots` are ranks within it.
"""

import numpy as np

from entrolab.arrays import Ints

from ...compiled import AHEAD, kernel, leading_zeros, prefetch
from .packed import U64, Packed, peek

Arrays = tuple[Ints, Ints, Ints]  # Positions, lcp and suffix_length.


def sort_round(
    packed: Packed, arrays: Arrays, slots: Ints, depth: int, last_depth: int, need_positions: bool
) -> tuple[Ints, int]:
    """Take ties of `depth` symbols further. Give the slots that were tied, and the new depth."""
    positions, lcp, suffix_length = arrays
    n_tied, n_groups = _keep_tied(lcp, slots, depth)
    slots = slots[:n_tied]
    if not n_tied:
        return slots, last_depth
    free_bits = 64 - (n_groups - 1).bit_length()
    step, slot_bits = last_depth - depth, 0
    if need_positions or step * packed.width > free_bits:
        slot_bits = (n_tied - 1).bit_length()
        step = min(step, (free_bits - slot_bits) // packed.width)
    keys, held = np.empty(n_tied, U64), np.empty(n_tied if slot_bits else 1, np.uint32)
    layout = slots, keys, held, depth, step, packed.width, slot_bits
    _make_keys(packed.words, packed.stride, packed.offset(depth), positions, lcp, *layout)
    keys.sort()
    _read_keys(positions, lcp, suffix_length, *layout, U64(0))
    return slots, depth + step


def sort_whole_keys(arrays: Arrays, depth: int, last_depth: int, width: int) -> None:
    """Finish in one round where whole keys were bucketed. The lead serves as the tie group."""
    keys, lcp, suffix_length = arrays
    keys.sort()
    for start in range(0, len(keys), 1 << 16):  # A bucket may be huge, so its slots come in parts.
        part, nothing = keys[start : start + (1 << 16)], np.empty(0, np.uint32)
        slots = np.arange(start, start + len(part), dtype=np.uint32)
        layout = slots, part, nothing, depth, last_depth - depth, width, 0
        _read_keys(nothing, lcp, suffix_length, *layout, keys[start - 1])


@kernel
def _keep_tied(lcp: Ints, slots: Ints, depth: int) -> tuple[int, int]:
    """Move the ranks that are still tied to the front. Count them and their groups."""
    n_tied = n_groups = 0
    for rank in slots:
        follows, leads = lcp[rank] >= depth, lcp[U64(rank) + U64(1)] >= depth
        slots[U64(n_tied)] = rank
        n_tied += follows | leads
        n_groups += leads > follows
    return n_tied, n_groups


@kernel
def _make_keys(
    words: Ints,
    stride: int,
    offset: int,
    positions: Ints,
    lcp: Ints,
    slots: Ints,
    keys: Ints,
    held: Ints,
    depth: int,
    step: int,
    width: int,
    slot_bits: int,
) -> None:
    slot_mask = (U64(1) << U64(slot_bits)) - U64(1)
    group = -1
    for i in range(len(slots)):
        coming = positions[slots[U64(min(i + AHEAD, len(slots) - 1))]]
        prefetch(words, U64(coming * stride + offset) >> U64(6))
        group += lcp[slots[i]] < depth
        slot = U64(i) & slot_mask
        held[slot] = position = positions[slots[i]]
        key = U64(group) << U64(1) << U64(step * width - 1)
        key |= peek(words, position * stride + offset, step * width)
        keys[i] = key << U64(slot_bits) | slot


@kernel
def _read_keys(
    positions: Ints,
    lcp: Ints,
    suffix_length: Ints,
    slots: Ints,
    keys: Ints,
    held: Ints,
    depth: int,
    step: int,
    width: int,
    slot_bits: int,
    previous: np.uint64,
) -> None:
    """Put the suffixes in their keys' order, with what they now share and where they end."""
    slot_mask = (U64(1) << U64(slot_bits)) - U64(1)
    symbols_before = np.empty(65, np.int64)  # By the leading zeros of a difference.
    for zeros in range(65):
        symbols_before[zeros] = (zeros - 64 + step * width) // width
    top_bits = low_bits = U64(0)
    for _ in range(step):
        top_bits = top_bits << U64(width) | U64(1 << (width - 1))
        low_bits = low_bits << U64(width) | U64((1 << (width - 1)) - 1)
    for i in range(len(slots)):
        rank, key = slots[i], keys[i] >> U64(slot_bits)
        if slot_bits:
            positions[rank] = held[keys[i] & slot_mask]
        common = symbols_before[U64(leading_zeros(key ^ previous))]
        # Adding all ones to a symbol's low bits carries into its top bit unless they are 0.
        boundaries = ~(((key & low_bits) + low_bits) | key) & top_bits
        if boundaries and suffix_length[rank] > depth:  # Unless it ended within the lead.
            length = symbols_before[leading_zeros(boundaries)]
            suffix_length[rank] = depth + length
            common = min(common, length)
        before = lcp[rank]
        lcp[rank] = before + (before >= depth) * common
        previous = key
