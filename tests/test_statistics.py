import random
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import sem, ttest_1samp
from texts import corpus_of, estimates, prose

import entrolab
from entrolab import EntrolabError, Estimate, Identity, Spans
from entrolab.analysis.intervals import rate_interval
from entrolab.estimator import SPEED_ONLY
from entrolab.estimators import KneserNey, Shannon


@dataclass(frozen=True)
class KnownChain:
    """Scores a text of bytes 0 and 1 with given chances of staying in each."""

    stay: tuple[float, float]
    split: str = "test"

    def identify(self, corpus):
        return Identity("chain")

    def estimate(self, corpus, context):
        text = corpus.split(self.split)
        before = np.roll(text.array, 1)
        chance = np.array(self.stay)[before]
        bits = -np.log2(np.where(text.array == before, chance, 1 - chance))
        yield Estimate("held_out", "byte", len(text), Spans(text, np.arange(len(text)) + 1, bits))


def markov_text(stay, length, seed):
    """Runs of alternating symbols, with geometric lengths."""
    draw = np.random.default_rng(seed)
    symbols = (np.arange(length) + draw.integers(2)) % 2
    runs = draw.geometric(1 - np.array(stay)[symbols])
    return np.repeat(symbols, runs)[:length].astype(np.uint8).tobytes()


def cross_entropy(true, model):
    true, model = np.array(true), np.array(model)
    stationary = (1 - true[::-1]) / (2 - true.sum())
    return -stationary @ (true * np.log2(model) + (1 - true) * np.log2(1 - model))


@pytest.mark.parametrize(("stay", "length"), [((0.7, 0.4), 1000), ((0.98, 0.6), 20_000)])
def test_intervals_cover_a_markov_sources_true_rates(stay, length):
    other = (stay[0] - 0.05, 0.5)
    rate, gap = cross_entropy(stay, stay), cross_entropy(stay, other) - cross_entropy(stay, stay)
    n_rates = n_gaps = 0
    for seed in range(400):
        corpus = corpus_of(test=markov_text(stay, length, seed))
        right, wrong = (entrolab.estimate(corpus, KnownChain(s)).iloc[0] for s in (stay, other))
        difference = entrolab.compare(wrong, right)
        n_rates += right.ci_low <= rate <= right.ci_high
        n_gaps += difference.ci_low <= gap <= difference.ci_high
    print(f"Covered {n_rates} rates and {n_gaps} differences of 400.")
    assert 360 <= n_rates <= 392
    assert 360 <= n_gaps <= 392


def test_pairing_is_sharper_than_two_intervals(tmp_path, run):
    lines = [prose(60, seed) + "qz" * random.Random(seed).randrange(40) for seed in range(1, 60)]
    entrolab.estimate(
        corpus_of(train=prose(9000), test="".join(lines)), KneserNey(orders=[4, 5]), "out"
    )
    first, second = (row for _, row in entrolab.load_results("out").iterrows())
    found = entrolab.compare(first, second)
    assert found.bits_per_char == pytest.approx(first.bits_per_char - second.bits_per_char)
    assert found.ci_high - found.ci_low < (first.ci_high - first.ci_low) / 4
    assert f"{found.bits_per_char:+.4f}" in run("compare", "out", "order=4", "order=5")[1]
    assert "Add one of order" in run("compare", "out", "unit=char", "order=5")[2]


@pytest.mark.parametrize(
    ("estimator", "message"),
    [(KneserNey(split="valid"), "different texts"), (Shannon(), "by block")],
)
def test_rows_that_cannot_be_paired(estimator, message):
    corpus = corpus_of(all=prose(900))
    with pytest.raises(EntrolabError, match=message):
        entrolab.compare(
            entrolab.estimate(corpus, KneserNey()), entrolab.estimate(corpus, estimator).tail(1)
        )


@pytest.mark.parametrize("drift", [0, 1])
def test_the_interval_is_students_on_four_batch_means_widened_by_the_drift(drift):
    blocks = 50 + np.resize([3, -3], 32) + np.repeat([0.5, -0.5, 0, 0.3], 8) + drift * np.arange(32)
    batches = blocks.reshape(4, 8).mean(axis=1)
    low, high = ttest_1samp(batches, 0).confidence_interval()
    growth = (sem(batches) / sem(blocks)) ** (2 / 3) if drift else 1
    margin = growth * (high - low) / 2
    expected = blocks.mean() - margin, blocks.mean() + margin
    assert rate_interval(blocks, np.ones(32)) == pytest.approx(expected, rel=1e-4)


@dataclass(frozen=True)
class Replay:
    """Gives costs that have been computed already."""

    order: int
    costs: np.ndarray = field(metadata=SPEED_ONLY)
    split: str = "test"

    def identify(self, corpus):
        return Identity("replay")

    def estimate(self, corpus, context):
        text = corpus.split(self.split)
        yield Estimate(
            "held_out", "byte", len(text), Spans(text, np.arange(len(text)) + 1, self.costs)
        )


def test_intervals_cover_the_rates_of_real_text_that_drifts(data):
    """A model of a text's first half scores ten slices of the second."""
    n_rates = n_gaps = 0
    for path in (paths := [*data("samples").iterdir(), data("wikitext-2-raw/wiki.test.raw")]):
        whole = entrolab.load_corpus(path).split("all")
        half = whole.char_boundary(len(whole) // 2)
        corpus = corpus_of(train=whole.data[:half], test=whole.data[half:])
        test, costs = corpus.split("test"), {}
        for row in estimates(corpus, KneserNey(orders=[3, 5])):
            costs[row.order] = np.bincount(row.spans.ends - 1, row.spans.bits, len(test))
        rate, gap = costs[5].sum() / row.n_units, (costs[3] - costs[5]).sum() / row.n_units
        for start, end in pairwise(test.char_boundary(len(test) * i // 10) for i in range(11)):
            part = corpus_of(test=test.data[start:end])
            low, high = (entrolab.estimate(part, Replay(n, costs[n][start:end])) for n in (3, 5))
            difference = entrolab.compare(low, high)
            n_rates += high.ci_low[0] <= rate <= high.ci_high[0]
            n_gaps += difference.ci_low <= gap <= difference.ci_high
    print(f"Covered {n_rates} rates and {n_gaps} differences of {10 * len(paths)}.")
    assert min(n_rates, n_gaps) >= 8.5 * len(paths)
