"""The KL divergence from a reference model."""

import math

import numpy as np
import pytest
import tiny_models
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from texts import corpus_of, estimates, prose
from tiny_models import END

import entrolab
from entrolab import Context, EntrolabError
from entrolab.estimators import Transformer
from entrolab.estimators.neural.scoring import heads, reference

DOCUMENTS = [prose(20).encode(), b"a", prose(3, seed=1).encode()]
CORPUS = corpus_of(test=DOCUMENTS)


def naive_scores(network, other, width=None):
    """For each token: both models' bits, the KL, and whether their top tokens agree."""
    rows = []
    for ids in DOCUMENTS:
        for i, token in enumerate(ids):
            end = min(len(ids), max(16, (i // 8 + 1) * 8))
            inputs = torch.tensor([[END, *ids[max(0, end - 16) : i]]])
            logits = [n(inputs).logits[0, -1].double().detach() for n in (network, other)]
            q, p = (one[:width].softmax(0) for one in logits)
            bits = [-one.softmax(0)[token].log2() for one in logits]
            rows.append([*bits, (p * (p / q).log2()).sum(), p.argmax() == q.argmax()])
    return np.array(rows, float).T


def noisy(network):
    for weights in network.parameters():
        weights.add_(0.02 * torch.randn_like(weights))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    options = {
        "llama": ("llama", {}),
        "noisy": ("llama", {"edit": noisy}),
        "phi": ("phi", {}),
        "gemma2": ("gemma2", {}),
        "padded": ("llama", {"vocab_size": 300}),
    }
    return {
        name: tiny_models.save(tmp_path_factory.mktemp(name), architecture, **own)
        for name, (architecture, own) in options.items()
    }


@pytest.mark.parametrize("name", ["noisy", "phi", "gemma2", "padded", "function"])
def test_the_distances_equal_a_plain_loop(models, name, monkeypatch, tmp_path):
    monkeypatch.setattr(heads, "CPU_LOGITS_AT_ONCE", 1)
    other = tiny_models.load(models.get(name, models["phi"]))
    estimator = Transformer(models["llama"], reference=models.get(name, lambda ids: other(ids)))
    bits, other_bits, kl, agrees = naive_scores(tiny_models.load(models["llama"]), other, 257)
    [row] = entrolab.estimate(CORPUS, estimator, tmp_path).itertuples()
    found = row.bits, row.kl_bits_per_token, row.kl_p99_bits, row.extra_bits_per_token
    expected = bits.sum(), kl.mean(), np.quantile(kl, 0.99), (bits - other_bits).mean()
    assert found == pytest.approx(expected, rel=1e-4)
    assert row.top1_agreement == agrees.mean()
    assert row.kl_ci_low < kl.mean() < row.kl_ci_high
    assert row.extra_ci_low < row.extra_bits_per_token < row.extra_ci_high
    monkeypatch.delattr(reference.Comparison, "scores")  # The spans come from the store.
    spans = entrolab.surprisal(CORPUS, estimator, results_dir=tmp_path)
    assert spans.kl_bits.tolist() == pytest.approx(kl, abs=1e-4)
    assert spans.reference_bits.tolist() == pytest.approx(other_bits, abs=1e-4)


@settings(max_examples=20)
@given(st.integers(1, 40), st.integers(2, 900), st.floats(0.1, 30), st.integers(0, 99))
def test_the_sliced_kernel_equals_torch_in_float64(n_rows, n_tokens, scale, seed):
    torch.manual_seed(seed)
    sides, logs = [], []
    for _ in range(2):
        layer, states = torch.nn.Linear(8, n_tokens), scale * torch.randn(n_rows, 8)
        layer.get_output_embeddings = lambda layer=layer: layer
        sides += [heads.Head(layer, "linear", n_tokens), states]
        logs.append(layer(states).double().log_softmax(1))
    with torch.no_grad(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(heads, "CPU_LOGITS_AT_ONCE", 1)
        found = reference._by_vocabulary_slice(*sides, torch.ones(n_rows, dtype=torch.int64))
    q, p = logs
    expected = -q[:, 1], -p[:, 1], (p.exp() * (p - q)).sum(1), p.argmax(1) == q.argmax(1)
    torch.testing.assert_close(found.double(), torch.stack(expected, 1), rtol=1e-4, atol=1e-4)


def test_a_model_is_at_no_distance_from_itself_but_at_some_from_its_bfloat16_self(models):
    same, rounded = (
        entrolab.estimate(
            CORPUS, Transformer(models["llama"], reference=models["llama"], dtype=dtype)
        )
        for dtype in ("float32", "bfloat16")
    )
    assert (same.kl_bits_per_token[0], same.top1_agreement[0]) == (0, 1)
    assert 1e-6 < rounded.kl_bits_per_token[0] < 0.1
    assert "KL/token" in entrolab.report(same, "markdown")


def test_a_sweep_runs_the_reference_once_and_stores_no_logits(models, monkeypatch):
    context, n_positions = Context(2), []

    def kl(name, **settings):
        estimator = Transformer(models[name], reference=models["llama"], **settings)
        return next(estimator.estimate(CORPUS, context)).spans.columns["kl_bits"]

    expected = [
        next(
            iter(estimates(CORPUS, Transformer(models["phi"], reference=models["llama"], window=w)))
        ).spans.columns["kl_bits"]
        for w in (16, 8)
    ]
    kl("noisy")
    kept = context.kept["reference"][1]
    embeddings = kept.model.network.get_input_embeddings()
    embeddings.register_forward_pre_hook(lambda _, ids: n_positions.append(ids[0].numel()))
    assert kl("phi", batch_size=3) == pytest.approx(expected[0], abs=1e-4)
    assert not n_positions
    [states] = kept._files.values()
    assert states._file.seek(0, 2) == sum(map(len, DOCUMENTS)) * 32 * 4
    assert kl("phi", window=8) == pytest.approx(expected[1], abs=1e-4)
    assert n_positions


def test_another_vocabulary_is_refused(models, tmp_path):
    tokenizer = tiny_models.of_words("bert")[1]
    words = tiny_models.save(tmp_path, "llama", tokenizer, vocab_size=257)
    for other in (words, lambda ids: torch.zeros(*ids.shape, 300)):
        with pytest.raises(EntrolabError, match=r"different vocabularies.*entrolab compare"):
            estimates(CORPUS, Transformer(models["llama"], reference=other))


@pytest.mark.parametrize("has_bos", [False, True])
def test_llama_cpps_protocol_equals_a_plain_loop(tmp_path, has_bos):
    tokenizer = tiny_models.byte_tokenizer()
    tokenizer.add_bos_token = has_bos
    network, text = tiny_models.load(tiny_models.save(tmp_path, "llama")), b"</s>" + DOCUMENTS[0]
    ids = torch.tensor([END] * has_bos + list(text))
    chunks = ids[: len(ids) // 16 * 16].view(-1, 16)
    if has_bos:
        chunks[:, 0] = END
    logs = network(chunks).logits.log_softmax(2)[:, 8:15].gather(2, chunks[:, 9:, None])
    estimator = Transformer((network, tokenizer), protocol="llama_cpp")
    [row] = entrolab.estimate(corpus_of(test=text), estimator).itertuples()
    assert (row.kind, row.n_units) == ("emulated", logs.numel())
    assert row.perplexity == pytest.approx(math.exp(-logs.mean().item()), rel=1e-5)
    assert math.isnan(row.bits_per_byte)  # Half of the text is not paid for.
