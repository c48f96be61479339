"""Every neural estimator on a GPU, against the CPU. `make gpu-check` names the device."""

import gc
import os
from dataclasses import replace

import pandas as pd
import pytest
import tiny_models
import torch
from texts import corpus_of, estimates, prose

import entrolab
from entrolab import Context
from entrolab.estimators import Dynamic, Masked, Mixture, Seq2Seq, TrainedTransformer, Transformer
from entrolab.estimators.neural.samples import samples

pytestmark = pytest.mark.gpu

CORPUS = corpus_of(test=[prose(200), "a", prose(9, seed=1)])


@pytest.fixture(scope="module")
def device():
    present = "cuda" if torch.cuda.is_available() else "mps" * torch.backends.mps.is_available()
    return os.environ.get("ENTROLAB_TEST_DEVICE") or present or pytest.skip("needs a GPU")


@pytest.fixture(scope="module")
def cuda(device):
    return device if device.startswith("cuda") else pytest.skip("needs CUDA")


@pytest.fixture(scope="module")
def model(tmp_path_factory, device):
    names = "gpt2", "llama", "gemma2", "phi"
    return {name: tiny_models.save(tmp_path_factory.mktemp(name), name) for name in names}


def on_both(estimator, device, corpus=CORPUS):
    return [estimates(corpus, replace(estimator, device=one))[0] for one in (device, "cpu")]


CAUSAL = {
    "gpt2": lambda m: Transformer(m["gpt2"]),
    "soft-capped": lambda m: Transformer(m["gemma2"]),
    "memory": lambda m: Transformer(m["llama"], protocol="memory"),
    "loaded": lambda m: Transformer(tiny_models.load(m["llama"])),
    "adapter": lambda m: Transformer(tiny_models.with_lora(tiny_models.load(m["llama"]))),
    "dynamic": lambda m: Dynamic(m["llama"], segment=4, learning_rate=1e-3),
    "mixture": lambda m: Mixture(m["gpt2"], segment=4, learning_rate=1e-3),
    "frozen mixture": lambda m: Mixture(m["phi"], learning_rate=0),
}


@pytest.mark.parametrize("name", CAUSAL)
def test_each_tokens_bits_are_the_cpus(model, device, name):
    found, expected = on_both(CAUSAL[name](model), device)
    assert (found.details["device"] == "cpu") == (device == "cpu")
    assert found.spans.bits == pytest.approx(expected.spans.bits, abs=5e-3)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_is_close(model, device, dtype):
    [found] = estimates(CORPUS, Transformer(model["llama"], dtype=dtype, device=device))
    [expected] = estimates(CORPUS, Transformer(model["llama"], device="cpu"))
    assert found.bits == pytest.approx(expected.bits, rel=5e-3)


def test_the_divergence_and_the_surprisal_of_words_are_the_cpus(model, device):
    found, expected = on_both(Transformer(model["gemma2"], reference=model["llama"]), device)
    assert found.spans.columns["kl_bits"] == pytest.approx(
        expected.spans.columns["kl_bits"], abs=5e-3
    )
    found, expected = (
        entrolab.surprisal(CORPUS, Transformer(model["gpt2"], device=one), by="word").bits.tolist()
        for one in (device, "cpu")
    )
    assert found == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize(("kind", "architecture"), [(Masked, "bert"), (Seq2Seq, "t5")])
def test_pseudo_bits_are_the_cpus(device, kind, architecture):
    rows = pd.DataFrame({"text": ["a b", "abc cab a", "c"], "source": ["b ca ab ba", "c", "cc a"]})
    estimator = kind(tiny_models.of_words(architecture))
    found, expected = on_both(estimator, device, entrolab.load_corpus(test=rows))
    assert found.spans.bits == pytest.approx(expected.spans.bits, abs=5e-3)


@pytest.mark.parametrize("architecture", ["transformer", "lstm"])
def test_training_does_as_well_as_on_the_cpu(device, architecture, tmp_path):
    """A GPU draws other random numbers and multiplies in bfloat16, so only the result compares."""
    corpus = corpus_of(train=prose(6000), valid=prose(300, seed=1), test=prose(300, seed=2))
    sizes = {"layers": 1, "width": 32, "window": 32, "batch": 8, "tokens": 30_000}
    estimator = TrainedTransformer(architecture=architecture, scoring="dynamic", **sizes)
    found, expected = (
        entrolab.estimate(corpus, replace(estimator, device=one), tmp_path / str(i)).bits[0]
        for i, one in enumerate((device, "cpu"))
    )
    assert found == pytest.approx(expected, rel=0.05)


def test_samples_are_seeded(model):
    first, second = (samples(model["gpt2"], n_documents=4).split("all") for _ in range(2))
    assert first.data == second.data


def test_a_device_map_may_leave_layers_on_the_cpu(model, cuda):
    places = {"model.embed_tokens": 0, "model.layers.0": 0, "model.rotary_emb": 0}
    places |= dict.fromkeys(["model.layers.1", "model.norm", "lm_head"], "cpu")
    [expected] = estimates(CORPUS, Transformer(model["llama"], device="cpu"))
    for device_map in ("auto", places):
        [found] = estimates(CORPUS, Transformer(model["llama"], device_map=device_map))
        assert found.spans.bits == pytest.approx(expected.spans.bits, abs=5e-3)


def test_a_batch_too_large_for_the_device_is_halved(tmp_path, cuda):
    sizes = {"max_position_embeddings": 512, "intermediate_size": 1 << 15}
    estimator = Transformer(tiny_models.save(tmp_path, "llama", **sizes), device="cuda:0")
    corpus = corpus_of(test=prose(4000))
    [expected] = estimates(corpus, replace(estimator, batch_size=1))
    torch.cuda.empty_cache()
    # One activation of 64 windows takes 4 GB.
    torch.cuda.set_per_process_memory_fraction(2e9 / torch.cuda.mem_get_info(0)[1], 0)
    try:
        [found] = estimates(corpus, replace(estimator, batch_size=64))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, 0)
    assert found.bits == pytest.approx(expected.bits, rel=1e-4)


def test_a_sweep_frees_each_models_weights(model, cuda):
    context, used = Context(), []
    gc.collect()
    gc.disable()
    try:
        for name in ("gpt2", "llama", "gpt2", "llama"):
            list(Transformer(model[name], device="cuda:0").estimate(CORPUS, context))
            used.append(torch.cuda.memory_allocated(0))
    finally:
        gc.enable()
    assert used[3] == used[1]
