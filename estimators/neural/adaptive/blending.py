"""Correcting a model's probabilities p by the document's own n-grams and matches.

    (1)  p'(x) = λ p(x) + Σ_n λ_n count_n(x) / total_n,  the λ a softmax of learned gates
    (2)  q(x)  = p'(x) e^f(x) / Z,  Z = 1 + Σ_r p'(r) (e^f(r) − 1)

f is 0 but for a few rivals r, the tokens that the n-grams and the long match expect. There it is
linear in what is known of them. Both sum to 1 over the vocabulary. The gates and f learn by Adagrad
from each token, after it has been paid for.
"""

import math

import numpy as np

from entrolab.arrays import Floats, Ints

from ...compiled import kernel
from .ngram_cache import N_ORDERS, N_RIVALS, Followers

N_INTERPOLATED = 3  # Orders 0 to 2.
N_FEATURES = 8
FIRST_GATE, GATE_RATE = -5.0, 0.3
BOOST_RATE = 0.05
LARGEST_BOOST = 16.0
ROUNDING = 2e-6  # Added to Z, so that the error of float32 cannot lift the sum over 1.


def blended_bits(ids: Ints, probabilities: Floats, followers: Followers, window: int) -> Floats:
    """`probabilities` has the model's for each token of one document, and then for its rivals."""
    _interpolate(probabilities, followers.counts, followers.totals)
    bits = np.empty(len(ids))
    _boost(ids, probabilities, *followers, window, bits)
    return bits


@kernel
def _interpolate(probabilities: Floats, counts: Ints, totals: Ints) -> None:
    """Equation (1), in place. A gate belongs to an order and to how well its context is known."""
    gates, squares = np.full((N_INTERPOLATED, 24), FIRST_GATE), np.full((N_INTERPOLATED, 24), 0.01)
    shares, bins = np.zeros(N_INTERPOLATED), np.zeros(N_INTERPOLATED, np.int64)
    for t in range(len(probabilities)):
        whole = 1.0
        for n in range(N_INTERPOLATED):
            bins[n] = min(int(math.log2(totals[t, n] + 1)), 23)
            shares[n] = math.exp(gates[n, bins[n]]) if totals[t, n] else 0.0
            whole += shares[n]
        for k in range(1 + N_RIVALS):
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
    rivals: Ints,
    counts: Ints,
    totals: Ints,
    distances: Ints,
    match_lengths: Ints,
    window: int,
    bits: Floats,
) -> None:
    """Equation (2). f sums three sets of weights, from the general to the particular."""
    weights = np.zeros((4 + 6 * N_ORDERS, N_FEATURES))
    squares = np.ones(weights.shape)
    features, sets = np.zeros((N_RIVALS, N_FEATURES)), np.zeros((N_RIVALS, 3), np.int64)
    boosted = np.zeros(N_RIVALS)
    for t in range(len(ids)):
        n_rivals, rest, total, paid = 0, 1.0, 0.0, probabilities[t, 0]
        while n_rivals < N_RIVALS and rivals[t, n_rivals] >= 0:
            k, order = n_rivals, N_ORDERS - 1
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
            boosted[k] = p * math.exp(min(max(f, -LARGEST_BOOST), LARGEST_BOOST))
            rest, total = rest - p, total + boosted[k]
            if rivals[t, k] == ids[t]:
                paid = boosted[k]
            n_rivals += 1
        total += max(rest, 0.0) + ROUNDING
        bits[t] = math.log2(total / paid)
        for k in range(n_rivals):
            error = (rivals[t, k] == ids[t]) - boosted[k] / total
            for s in sets[k]:
                for i in range(N_FEATURES):
                    gradient = error * features[k, i]
                    squares[s, i] += gradient * gradient
                    weights[s, i] += BOOST_RATE * gradient / math.sqrt(squares[s, i])
