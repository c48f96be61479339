"""Correcting a model's probabilities p by the document's own n-grams and matches.

    (1)  p'(x) = λ p(x) + Σ_n λ_n count_n(x) / total_n,  the λ a softmax of learned gates
    (2)  q(x)  = p'(x) e^f(x) / Z,  Z = 1 + Σ_r p'(r) (e^f(r) − 1)

f is 0 except for a few candidates r, the tokens that the n-grams and the long match predict. There
it is linear in their features. Both sum to 1 over the vocabulary. The gates and f are updated by
Adagrad after each token has been scored.
"""

import math

import numpy as np

from entrolab.arrays import Floats, Ints

from ...compiled import kernel
from .ngram_cache import N_CANDIDATES, N_ORDERS, NgramCache

N_INTERPOLATED = 3  # Orders 0 to 2.
N_FEATURES = 8
FIRST_GATE, GATE_RATE = -5.0, 0.3
BOOST_RATE = 0.05
MAX_BOOST = 16.0
ROUNDING = 2e-6  # Added to Z, so that the error of float32 cannot lift the sum over 1.


def blended_bits(ids: Ints, probabilities: Floats, ngrams: NgramCache, window: int) -> Floats:
    """Return one document's bits, given the model's probabilities of each token and candidate."""
    _interpolate(probabilities, ngrams.counts, ngrams.totals)
    bits = np.empty(len(ids))
    _boost(ids, probabilities, *ngrams, window, bits)
    return bits


@kernel
def _interpolate(probabilities: Floats, counts: Ints, totals: Ints) -> None:
    """Apply equation (1) in place, with a gate for each order and bin of the context's count."""
    gates, squares = np.full((N_INTERPOLATED, 24), FIRST_GATE), np.full((N_INTERPOLATED, 24), 0.01)
    shares, bins = np.zeros(N_INTERPOLATED), np.zeros(N_INTERPOLATED, np.int64)
    for t in range(len(probabilities)):
        whole = 1.0
        for n in range(N_INTERPOLATED):
            bins[n] = min(int(math.log2(totals[t, n] + 1)), 23)
            shares[n] = math.exp(gates[n, bins[n]]) if totals[t, n] else 0.0
            whole += shares[n]
        for k in range(1 + N_CANDIDATES):
            for n in range(N_INTERPOLATED):
                probabilities[t, k] += shares[n] * counts[t, k, n] / max(totals[t, n], 1)
            probabilities[t, k] /= whole
        for n in range(N_INTERPOLATED):
            ratio = counts[t, 0, n] / max(totals[t, n], 1) / probabilities[t, 0]
            gradient = shares[n] / whole * (ratio - 1)
            squares[n, bins[n]] += gradient * gradient
            gates[n, bins[n]] += GATE_RATE * gradient / math.sqrt(squares[n, bins[n]])


@kernel
def _boost(
    ids: Ints,
    probabilities: Floats,
    candidates: Ints,
    counts: Ints,
    totals: Ints,
    distances: Ints,
    match_lengths: Ints,
    window: int,
    bits: Floats,
) -> None:
    """Apply equation (2). f sums three sets of weights, from the general to the particular."""
    weights = np.zeros((4 + 6 * N_ORDERS, N_FEATURES))
    squares = np.ones(weights.shape)
    features, sets = np.zeros((N_CANDIDATES, N_FEATURES)), np.zeros((N_CANDIDATES, 3), np.int64)
    boosted = np.zeros(N_CANDIDATES)
    for t in range(len(ids)):
        n_candidates, rest, total, paid = 0, 1.0, 0.0, probabilities[t, 0]
        while n_candidates < N_CANDIDATES and candidates[t, n_candidates] >= 0:
            k, order = n_candidates, N_ORDERS - 1
            while order and not counts[t, k + 1, order]:
                order -= 1
            p, count = probabilities[t, k + 1], counts[t, k + 1, order]
            odds = math.log(p / max(1 - p, 1e-5))
            reach = (distances[t, k] >= window // 2) + (distances[t, k] >= window)
            length = match_lengths[t] if k == 0 else 0
            x = features[k]
            x[0], x[1], x[2] = 1, max(odds, -20) / 3, min(odds, 0) * math.log(1 + length) / 8
            x[3], x[4] = math.log(count), math.log(count / totals[t, order]) / 2
            x[5], x[6] = math.log(1 + length) / 2, count == totals[t, order]
            x[7] = max(math.log((count + 0.1) / (totals[t, order] + 1) / p), 0) / 4
            sets[k, 0], sets[k, 1] = 0, 1 + reach
            sets[k, 2] = 4 + 6 * order + 2 * reach + (k == 0)
            f = 0.0
            for s in sets[k]:
                for i in range(N_FEATURES):
                    f += weights[s, i] * x[i]
            boosted[k] = p * math.exp(min(max(f, -MAX_BOOST), MAX_BOOST))
            rest, total = rest - p, total + boosted[k]
            if candidates[t, k] == ids[t]:
                paid = boosted[k]
            n_candidates += 1
        total += max(rest, 0.0) + ROUNDING
        bits[t] = math.log2(total / paid)
        for k in range(n_candidates):
            error = (candidates[t, k] == ids[t]) - boosted[k] / total
            for s in sets[k]:
                for i in range(N_FEATURES):
                    gradient = error * features[k, i]
                    squares[s, i] += gradient * gradient
                    weights[s, i] += BOOST_RATE * gradient / math.sqrt(squares[s, i])
