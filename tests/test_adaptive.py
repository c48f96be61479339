"""Estimators that learn from the text as they score it must still be code lengths."""

import math
import random
from functools import cache
from itertools import pairwise

import constriction
import numpy as np
import pytest
import tiny_models
from hypothesis import given
from hypothesis import strategies as st
from texts import corpus_of, estimates, prose

import entrolab
from entrolab import Context
from entrolab.estimators import ContextMixing, Dynamic, Mixture, Transformer
from entrolab.estimators.compression.context_mixing import byte_model
from entrolab.estimators.neural.adaptive.learner import Learner
from entrolab.estimators.neural.adaptive.ngram_cache import N_ORDERS, NgramCache

CODERS = constriction.stream.queue
CODER_SLACK_BITS = 64  # It writes whole words of 32 bits.


def categorical(probabilities):
    return constriction.stream.model.Categorical(np.array(probabilities), perfect=False)


def bits(estimator, text):
    [row] = estimates(corpus_of(test=text), estimator)
    return row.spans.bits


def test_context_mixing_drives_an_arithmetic_coder():
    text = np.frombuffer((prose(25) * 2).encode(), np.uint8)

    def probabilities(data):
        return np.concatenate(
            [p for p, _ in byte_model.ByteModel(data, 1 << 31).predictions(Context(1))]
        )

    encoder = CODERS.RangeEncoder()
    for bit, p in zip(np.unpackbits(text).tolist(), probabilities(text), strict=True):
        encoder.encode(bit, categorical([1 - p, p] if bit else [p, 1 - p]))
    file = encoder.get_compressed()
    assert 0 <= 8 * file.nbytes - bits(ContextMixing(), text.tobytes()).sum() <= CODER_SLACK_BITS

    decoder, decoded = CODERS.RangeDecoder(file), np.zeros(8 * len(text), np.uint8)
    for i in range(len(decoded)):
        zero = probabilities(np.packbits(decoded))[i]
        decoded[i] = decoder.decode(categorical([zero, 1 - zero]))
    assert np.packbits(decoded).tobytes() == text.tobytes()


@pytest.mark.parametrize(("kind", "rate"), [(Dynamic, 0.05), (Mixture, 0.05), (Mixture, 0)])
def test_an_adapting_model_drives_an_arithmetic_coder(tiny_model, kind, rate):
    estimator, context = kind(tiny_model, segment=8, learning_rate=rate), Context(1)
    symbols, text = "ab\n", "aab\nbba\n" * 5

    @cache
    def model(known):
        """From the known text and the length alone. The last symbol stands for all the rest."""
        futures = [(known + symbol).ljust(len(text), "?") for symbol in symbols]
        [row] = estimator.estimate(corpus_of(test=futures), context)
        own = np.exp2(-row.spans.bits[len(known) :: len(text)])
        assert own.sum() < 1
        return categorical([*own, 1 - own.sum()])

    encoder = CODERS.RangeEncoder()
    for i, symbol in enumerate(text):
        encoder.encode(symbols.index(symbol), model(text[:i]))
    file, reported = encoder.get_compressed(), bits(estimator, text).sum()
    assert 0 <= 8 * file.nbytes - reported <= CODER_SLACK_BITS
    assert reported < bits(Transformer(tiny_model), text).sum() - CODER_SLACK_BITS

    decoder, decoded = CODERS.RangeDecoder(file), ""
    while len(decoded) < len(text):
        decoded += symbols[decoder.decode(model(decoded))]
    assert decoded == text


@pytest.fixture(scope="module")
def uniform_model(tmp_path_factory):
    def flatten(network):
        network.lm_head.weight.mul_(0.01)
        network.lm_head.bias.zero_()

    return tiny_models.save(tmp_path_factory.mktemp("uniform"), "phi", edit=flatten)


@pytest.mark.parametrize("kind", [Dynamic, Mixture, ContextMixing])
def test_random_bytes_cost_at_least_eight_bits(uniform_model, kind):
    """The model starts at 8, so the least leak would take it below."""
    is_neural = kind is not ContextMixing
    estimator, size = (kind(uniform_model), 4000) if is_neural else (kind(memory_mb=1), 300_000)
    assert 8 <= bits(estimator, random.Random(0).randbytes(size)).mean() < 8.15


@pytest.mark.parametrize("seed", range(4))
def test_crowded_tables_let_no_later_byte_change_a_cost(seed, monkeypatch):
    monkeypatch.setattr(byte_model, "CHUNK_BYTES", 100)
    monkeypatch.setattr(byte_model, "_slot_bits", lambda *_: [2] * 15)
    text = bytes(random.Random(seed).choices(b"ab ", k=150)) * 2
    whole = bits(ContextMixing(), text)
    for at in range(30, len(text), 17):
        others = [text[:at] + bytes([byte]) + bytes(len(text) - at - 1) for byte in b"ab "]
        costs = bits(ContextMixing(), others).reshape(3, -1)
        assert (costs[:, :at] == whole[:at]).all()
        assert costs[b"ab ".index(text[at]), at] == whole[at]
        assert np.exp2(-costs[:, at]).sum() <= 1


def test_context_mixing_is_the_same_on_any_number_of_threads():
    corpus = corpus_of(test=prose(9000))
    [one], [three] = (estimates(corpus, ContextMixing(), threads) for threads in (1, 3))
    assert one.bits == three.bits


@pytest.mark.parametrize(("name", "by_zpaq"), [("book1", 2.0929), ("enwik8.first4000000", 1.7541)])
def test_context_mixing_takes_fewer_bits_than_zpaq(data, name, by_zpaq):
    corpus = entrolab.load_corpus(data(f"samples/{name}"), encoding=None)
    found = entrolab.estimate(corpus, ContextMixing(split="all")).bits_per_byte[0]
    assert 0.95 * by_zpaq < found < by_zpaq


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "gemma2"])
def test_the_first_segment_is_the_frozen_models_and_the_weights_are_put_back(
    tmp_path, architecture
):
    model, text, context = tiny_models.save(tmp_path, architecture), "abcd" * 20, Context(1)
    estimators = [Transformer(model), Dynamic(model, segment=4, learning_rate=0.02)] * 2
    frozen, adapted, frozen_again, adapted_again = (
        next(e.estimate(corpus_of(test=text), context)).spans.bits for e in estimators
    )
    assert adapted[:4] == pytest.approx(frozen[:4], abs=1e-4)
    assert adapted[40:].sum() < 0.5 * frozen[40:].sum()
    assert (frozen_again.tolist(), adapted_again.tolist()) == (frozen.tolist(), adapted.tolist())
    tiny_steps = bits(Dynamic(model, segment=3, learning_rate=1e-9), text)
    assert tiny_steps == pytest.approx(frozen, abs=1e-3)


@pytest.mark.parametrize("kind", [Dynamic, Mixture])
def test_an_interrupted_document_resumes_to_the_same_bits(tiny_model, tmp_path, monkeypatch, kind):
    monkeypatch.setattr("entrolab.runtime.checkpoints.WORK_PER_SAVE", 0)
    corpus = corpus_of(test=["abcd" * 8, "ab", "zebra " * 12, "cd" * 10])
    estimator, steps, step = kind(tiny_model, segment=4, learning_rate=0.02), [], Learner.step

    def interrupted_twice(learner, loss):
        steps.append(learner.n_steps)
        if len(steps) in (14, 21):
            raise KeyboardInterrupt
        step(learner, loss)

    expected = entrolab.surprisal(corpus, estimator).bits.tolist()
    monkeypatch.setattr(Learner, "step", interrupted_twice)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            entrolab.estimate(corpus, estimator, tmp_path)
    assert entrolab.surprisal(corpus, estimator, results_dir=tmp_path).bits.tolist() == expected
    # The first window takes four steps, and each later one two.
    assert steps == [*range(7), *range(7), *range(6, 13), *range(12, 17), *range(4)]
    assert not list(tmp_path.glob("*partial*"))


def test_a_repeat_beyond_the_window_is_cheap(tiny_model):
    passage = bytes(random.Random(0).choices(range(32, 127), k=300))
    first, second = bits(Mixture(tiny_model, learning_rate=0), passage * 2).reshape(2, -1).mean(1)
    assert first > math.log2(95)
    assert second < 1


def test_the_mixture_learns_where_wrapped_lines_end(uniform_model):
    draw = random.Random(0)
    text = b"".join(bytes(draw.choices(range(14, 256), k=30)) + b"\n" for _ in range(150))
    assert bits(Mixture(uniform_model, learning_rate=0), text)[30::31][-20:].mean() < 1


@given(st.lists(st.integers(0, 3), min_size=1, max_size=60), st.integers(0, 60))
def test_the_ngram_cache_equals_a_naive_count(ids, cut):
    edges = np.unique([0, min(cut, len(ids)), len(ids)])
    found = NgramCache.of(np.array(ids), edges)
    for begin, stop in pairwise(edges):
        for t in range(begin, stop):
            candidates = [candidate for candidate in found.candidates[t] if candidate >= 0]
            assert len(set(candidates)) == len(candidates)
            for n in range(min(N_ORDERS, t - begin + 1)):
                seen = [ids[i] for i in range(begin + n, t) if ids[i - n : i] == ids[t - n : t]]
                assert found.totals[t, n] == len(seen)
                expected = [seen.count(token) for token in (ids[t], *candidates)]
                assert found.counts[t, : len(expected), n].tolist() == expected
