"""A fast path is listed only if it ran, and never changes the answer."""

import gc
import weakref

import naive
import pytest
import tiny_models
import torch
from hypothesis import given
from hypothesis import strategies as st
from texts import corpus_of, estimates, prose
from tiny_models import END
from torch.utils._python_dispatch import TorchDispatchMode

from entrolab import Context
from entrolab.estimators import Transformer
from entrolab.estimators.neural.fast_paths import attention, cpu_kernels, matmul, patches

TEXT = prose(12).encode()
ATTENTIONS = "skip_masked_keys", "onednn_attention"
FLASH = "_scaled_dot_product_flash_attention_for_cpu"


@pytest.fixture(autouse=True)
def on_any_processor(monkeypatch):
    monkeypatch.setattr(matmul, "_prefers_onednn", torch.backends.mkldnn.is_available)


def scored(model, text=TEXT, **settings):
    [found] = estimates(corpus_of(test=text), Transformer(model, device="cpu", **settings), 1)
    return found


def operations(model, **settings):
    """The name and arguments of each operation that scoring runs, once the model is loaded."""
    calls, context = [], Context(1)

    class Noting(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            calls.append((function.overloadpacket.__name__, args, kwargs or {}))
            return function(*args, **(kwargs or {}))

    estimator = Transformer(model, device="cpu", batch_size=1, **settings)
    [found] = estimator.estimate(corpus_of(test="a"), context)
    with Noting():
        list(estimator.estimate(corpus_of(test="a" * 24), context))
    return found.details["shortcuts"].split(), calls


def test_gpt2s_fast_paths_do_its_work(tiny_model):
    listed, calls = operations(tiny_model)
    assert listed == ["linear", "onednn_matmul", "fuse_gelu", "trim_last_layer", *ATTENTIONS]
    assert not {"addmm", "linear", "tanh", "gelu"} & {name for name, _, _ in calls}
    # Two windows of 16, of which the second scores 8. A feed-forward layer is 128 wide.
    inputs = [args[0] for name, args, _ in calls if name == "_linear_pointwise"]
    assert [rows.shape[1] for rows in inputs if rows.shape[-1] == 128] == [16, 16, 16, 8]


def test_cached_keys_are_attended_to_without_a_mask(tmp_path):
    listed, calls = operations(tiny_models.save(tmp_path, "llama"), protocol="memory", stride=8)
    assert listed == ["linear", "onednn_matmul", "trim_last_layer", *ATTENTIONS]
    attentions = [(name, args[1].shape[2]) for name, args, _ in calls if "attention" in name]
    # Two layers of a window of 16 by torch's own, then of 8 cached keys and 8 new ones apart.
    assert attentions[-6:] == [("scaled_dot_product_attention", 16)] * 2 + [(FLASH, 8)] * 4


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "mistral"])
def test_long_windows_are_attended_to_in_blocks(tmp_path, monkeypatch, architecture):
    monkeypatch.setattr(patches, "MIN_BLOCKED_QUERIES", 16)
    monkeypatch.setattr(attention, "BLOCK_COLUMNS", 9)
    model = tiny_models.save(tmp_path, architecture)
    expected = naive.transformer_bits(tiny_models.load(model), TEXT, END, 16, 8)
    assert scored(model).spans.bits == pytest.approx(expected, abs=1e-4)
    n_by_torch = [name for name, _, _ in operations(model)[1]].count("scaled_dot_product_attention")
    assert n_by_torch == 2 * 2 * (architecture == "mistral")  # Its window slides.


@given(*(st.integers(1, most) for most in (2, 3, 3, 400)), st.integers(0, 20), st.floats(0.1, 9))
def test_blocked_attention_equals_torch_in_float64(n_rows, n_groups, group, n_new, n_old, scale):
    torch.manual_seed(0)
    query = torch.randn(n_rows, n_groups * group, n_new, 8)
    key, value = (torch.randn(n_rows, n_groups, n_old + n_new, width) for width in (8, 12))
    mask = torch.ones(n_new, n_old + n_new, dtype=torch.bool).tril(n_old)
    expected = torch.nn.functional.scaled_dot_product_attention(
        query.double(), key.double(), value.double(), mask, scale=scale, enable_gqa=True
    )
    with torch.no_grad():
        found = attention.in_blocks(query, key, value, scale)
    torch.testing.assert_close(found.double(), expected.transpose(1, 2), rtol=1e-4, atol=1e-4)


def test_a_fast_path_that_does_not_run_is_not_listed(tiny_model, monkeypatch):
    monkeypatch.setattr(matmul, "_prefers_onednn", lambda: False)
    network = tiny_models.load(tiny_model)
    network.set_attn_implementation("eager")
    assert scored(network).details["shortcuts"] == "linear fuse_gelu trim_last_layer"


@pytest.mark.parametrize(
    ("name", "owner", "part", "wrong"),
    [
        ("fuse_gelu", patches, "_gelu", torch.relu),
        ("onednn_matmul", patches, "fast_linear", lambda rows, weights, _: 2 * rows @ weights.T),
        ("skip_masked_keys", torch.Tensor, "lerp_", lambda old, *_: old),
        ("skip_masked_keys", torch.ops.aten, FLASH, None),
        ("onednn_attention", cpu_kernels, "causal_exponentials", lambda _, __, sums: sums.fill(1)),
    ],
)
def test_a_fast_path_that_changes_the_answer_or_fails_is_undone(
    tiny_model, monkeypatch, name, owner, part, wrong
):
    expected = naive.transformer_bits(tiny_models.load(tiny_model), TEXT, END, 16, 8)
    monkeypatch.setattr(owner, part, wrong)
    found = scored(tiny_model)
    assert name not in found.details["shortcuts"]
    assert found.spans.bits == pytest.approx(expected, abs=1e-4)


def test_fast_paths_do_not_keep_the_weights_alive(tiny_model):
    context = Context(1)
    gc.disable()
    try:
        list(Transformer(tiny_model).estimate(corpus_of(test=TEXT), context))
        weights = [weakref.ref(p) for p in context.kept.pop("model")[1].network.parameters()]
        assert not any(alive() is not None for alive in weights)
    finally:
        gc.enable()


def test_cpu_kernels_equal_torch_in_float64():
    values = torch.randn(300, 37, generator=torch.Generator().manual_seed(0)) * 30
    peaks, sums = torch.full([37], -3e38), torch.zeros(37)
    for part in values.split(128):
        cpu_kernels.add_exponentials(part.numpy(), peaks.numpy(), sums.numpy())
    assert torch.allclose(peaks.double() + sums.log(), values.double().logsumexp(0), 0, 1e-6)
    values = torch.cat([values.flatten(), torch.linspace(-6, 6, 999)])
    expected = torch.nn.functional.gelu(values.double(), approximate="tanh")
    cpu_kernels.gelu_in_place(values.numpy())
    assert torch.allclose(values.double(), expected, 3e-7, 1e-7)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("has_bias", [False, True])
def test_onednns_product_and_its_gradients_are_torchs(is_transposed, has_bias):
    torch.manual_seed(0)
    weights = torch.randn(24, 10).T if is_transposed else torch.randn(10, 24)
    inputs = [torch.randn(3, 7, 24), weights, *[torch.randn(10)] * has_bias]
    found = []
    for way in (matmul.fast_linear, torch.nn.functional.linear):
        output = way(*(tensor.requires_grad_() for tensor in inputs))
        found.append([output, *torch.autograd.grad(output.sin().sum(), inputs)])
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)
