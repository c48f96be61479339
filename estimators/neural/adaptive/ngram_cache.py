"""An n-gram cache: counts of what followed each token's context earlier in its document."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from entrolab.arrays import Ints
from entrolab.runtime.machine import require_memory

from ...compiled import kernel

N_ORDERS = 6  # Contexts of 0 to 5 tokens.
N_CANDIDATES = 6
MAX_CHECKED_MATCH = 64

_COUNT, _LAST_END, _TOTAL, _MOST_FREQUENT, _LAST_FOLLOWED = range(5)


class NgramCache(NamedTuple):
    """Only the first column of `counts` depends on the token that is being predicted."""

    candidates: Ints
    """Distinct likely tokens, or −1: the long match's, then those of ever shorter contexts."""
    counts: Ints
    """How often the token, then each candidate, has followed the context of each order."""
    totals: Ints
    """How often the context of each order has been followed by anything."""
    distances: Ints
    """How many tokens ago each candidate last followed the longest context that it has followed."""
    match_lengths: Ints

    @classmethod
    def of(cls, ids: Ints, edges: Ints) -> "NgramCache":
        n = len(ids)
        require_memory(900 * n, "The mixture", "Measure a part of the text.")
        shapes = (N_CANDIDATES,), (1 + N_CANDIDATES, N_ORDERS), (N_ORDERS,), (N_CANDIDATES,), ()
        found = cls(*(np.zeros((n, *shape), np.int32) for shape in shapes))
        found.candidates.fill(-1)
        for begin, stop in pairwise(edges.tolist()):
            table = np.zeros((1 << (2 * N_ORDERS * (stop - begin)).bit_length(), 2), np.int64)
            _count_ngrams(ids[begin:stop], table, *found.part(slice(begin, stop)))
        return found

    def part(self, tokens: slice) -> "NgramCache":
        return NgramCache(*(array[tokens] for array in self))


@kernel
def _slot(table: Ints, context: int, token: int) -> int:
    """Return the hash table's slot that holds this n-gram, or the empty one where it belongs."""
    key = (context << 24 | token) + 1
    slot = (key * 0x2545F4914F6CDD1D >> 24) & (len(table) - 1)
    while table[slot, 0] and table[slot, 0] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _count_ngrams(
    ids: Ints,
    table: Ints,
    candidates: Ints,
    counts: Ints,
    totals: Ints,
    distances: Ints,
    match_lengths: Ints,
) -> None:
    """N-grams are numbered as they appear. Number 0 is any unseen one, and 1 the empty one."""
    grams = np.zeros((N_ORDERS * len(ids) + 2, 5), np.int32)
    contexts = np.zeros(N_ORDERS + 1, np.int64)
    contexts[0], n_grams, match, length = 1, 2, 0, 0
    for t in range(len(ids)):
        for order in range(N_ORDERS):
            totals[t, order] = grams[contexts[order], _TOTAL]
        for order in range(N_ORDERS - 1, length, -1):
            if totals[t, order]:
                match, length = grams[contexts[order], _LAST_FOLLOWED], order
                while length < min(match, MAX_CHECKED_MATCH):
                    if ids[match - length - 1] != ids[t - length - 1]:
                        break
                    length += 1
                break
        match_lengths[t], n_candidates = length, 0
        for choice in range(2 * N_ORDERS - 1):
            order = N_ORDERS - 1 - (choice - 1) // 2
            if n_candidates == N_CANDIDATES or not (totals[t, order] if choice else length):
                continue
            at = match
            if choice:
                gram = grams[contexts[order]]
                at = gram[_LAST_FOLLOWED] if choice % 2 else grams[gram[_MOST_FREQUENT], _LAST_END]
            is_new = True
            for k in range(n_candidates):
                is_new &= candidates[t, k] != ids[at]
            if is_new:
                candidates[t, n_candidates] = ids[at]
                n_candidates += 1
        for k in range(1 + n_candidates):
            token = candidates[t, k - 1] if k else ids[t]
            for order in range(N_ORDERS):
                number = table[_slot(table, contexts[order], token), 1]
                if not number:
                    break
                counts[t, k, order] = grams[number, _COUNT]
                if k:
                    distances[t, k - 1] = t - grams[number, _LAST_END]

        for order in range(min(t, N_ORDERS - 1), -1, -1):
            context = contexts[order]
            slot = _slot(table, context, ids[t])
            if not table[slot, 0]:
                table[slot, 0], table[slot, 1] = (context << 24 | ids[t]) + 1, n_grams
                n_grams += 1
            number = contexts[order + 1] = table[slot, 1]
            grams[number, _COUNT] += 1
            grams[context, _TOTAL] += 1
            grams[number, _LAST_END] = grams[context, _LAST_FOLLOWED] = t
            if grams[number, _COUNT] >= grams[grams[context, _MOST_FREQUENT], _COUNT]:
                grams[context, _MOST_FREQUENT] = number
        match, length = (match + 1, length + 1) if length and ids[match] == ids[t] else (0, 0)
