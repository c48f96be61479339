"""Changes to a model that save time and leave its answer as it is. Each is checked on a probe."""

import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.pytorch_utils import Conv1D

from . import attention
from .matmul import fast_linear, is_cpu_float32, takes_onednn

Undo = Callable[[], None]

UNSUITABLE = (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError)
"""What an architecture may raise when it is not built as a fast path assumes."""
TOLERANCE = 1e-4
"""Relative. In half precision too, where the model's own rounding is being measured."""
MIN_BLOCKED_QUERIES = 256

_TANH_GELUS = ("NewGELUActivation", "FastGELUActivation", "GELUTanh", "PytorchGELUTanh")
_scored: ContextVar[Tensor | None] = ContextVar("scored", default=None)
_probed: ContextVar[object] = ContextVar("probed", default=None)
_has_run: ContextVar[bool] = ContextVar("has_run", default=False)


def apply_fast_paths(network: Any, probe_losses: Callable[[], Tensor]) -> list[str]:
    """Keep each fast path that runs on the probe and leaves its losses alone. Return the names."""
    expected, kept = probe_losses(), []
    for fast_path in (
        onednn_matmul,
        fuse_gelu,
        trim_last_layer,
        skip_masked_keys,
        onednn_attention,
    ):
        with suppress(*UNSUITABLE):
            undo, agrees = fast_path(network), False
            _probed.set(fast_path)
            _has_run.set(False)
            with suppress(*UNSUITABLE):
                agrees = bool((probe_losses() - expected).norm() <= TOLERANCE * expected.norm())
            if agrees and _has_run.get():
                kept.append(fast_path.__name__)
            else:
                undo()
    _probed.set(None)
    return kept


def _note_run(fast_path: object) -> None:
    if _probed.get() is fast_path:
        _has_run.set(True)


def _replace(modules: Iterable[Any], method: str, function: Callable[..., Tensor]) -> Undo:
    """A method that a user or a library has already wrapped is left as it is."""
    found = [module for module in modules if method not in vars(module)]
    for module in found:  # A strong reference would be a cycle, and keep the weights alive.
        setattr(module, method, partial(function, weakref.proxy(module)))

    def undo() -> None:
        for module in found:
            delattr(module, method)

    return undo


def is_plain_linear(layer: Any) -> bool:
    """Adapters and quantisers subclass these layers or their weights, and compute otherwise."""
    return type(layer) in (torch.nn.Linear, Conv1D) and type(layer.weight) is torch.nn.Parameter


def onednn_matmul(network: Any) -> Undo:
    def forward(layer: Any, rows: Tensor) -> Tensor:
        if not takes_onednn(rows):
            return layer.__class__.forward(layer, rows)
        _note_run(onednn_matmul)
        weights = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
        return fast_linear(rows, weights, layer.bias)

    return _replace(filter(is_plain_linear, network.modules()), "forward", forward)


def _gelu(values: Tensor) -> Tensor:
    if values.requires_grad or not (is_cpu_float32(values) and values.is_contiguous()):
        return torch.nn.functional.gelu(values, approximate="tanh")
    from .cpu_kernels import gelu_in_place

    gelu_in_place(values.view(-1).numpy())
    return values


def fuse_gelu(network: Any) -> Undo:
    """GPT-2's activation is written as eight separate operations."""
    from transformers import activations

    def forward(_: Any, values: Tensor) -> Tensor:
        _note_run(fuse_gelu)
        return _gelu(values)

    classes = [getattr(activations, name, None) for name in _TANH_GELUS]
    return _replace((m for m in network.modules() if type(m) in classes), "forward", forward)


@contextmanager
def scored_positions(scored: Tensor) -> Iterator[None]:
    """Within this, a forward pass's output need be right only at these positions."""
    token = _scored.set(scored)
    try:
        yield
    finally:
        _scored.reset(token)


def trim_last_layer(network: Any) -> Undo:
    """No later layer attends to the last feed-forward layer, so unscored positions can skip it."""
    modules = list(network.named_modules())
    found = [(module, "forward") for name, module in modules if name.endswith(".mlp")]
    found += [(m, "feed_forward_chunk") for _, m in modules if hasattr(m, "feed_forward_chunk")]
    last, method = found[-1]
    whole = getattr(type(last), method)

    def trimmed(layer: Any, hidden: Tensor, *arguments: Any, **options: Any) -> Tensor:
        if (scored := _scored.get()) is None:
            return whole(layer, hidden, *arguments, **options)
        _note_run(trim_last_layer)
        output = torch.zeros_like(hidden)
        output[scored] = whole(layer, hidden[scored][None], *arguments, **options)[0]
        return output

    return _replace([last], method, trimmed)


def skip_masked_keys(network: Any) -> Undo:
    """With a cache, torch applies a mask to every key. Only the new tokens' own keys need one."""

    def suits(query: Tensor, key: Tensor) -> bool:
        return query.is_cpu and key.shape[2] > query.shape[2] > 1

    return _replace_attention(network, skip_masked_keys, suits, attention.in_two_parts)


def onednn_attention(network: Any) -> Undo:
    """torch's own takes its products from MKL. It is the better on short rows or many threads."""

    def suits(query: Tensor, _: Tensor) -> bool:
        is_worthwhile = query.shape[2] >= MIN_BLOCKED_QUERIES and torch.get_num_threads() == 1
        return takes_onednn(query) and (is_worthwhile or _probed.get() is onednn_attention)

    return _replace_attention(network, onednn_attention, suits, attention.in_blocks)


def _replace_attention(
    network: Any,
    fast_path: Callable[[Any], Undo],
    suits: Callable[[Tensor, Tensor], bool],
    faster: Callable[[Tensor, Tensor, Tensor, float], Tensor],
) -> Undo:
    """Take `faster` wherever it suits and attention is plainly causal."""
    config = network.config.get_text_config()
    before = str(config._attn_implementation)
    if not before.startswith("sdpa") or network.config.is_encoder_decoder:
        return lambda: None
    slower = AttentionInterface()[before]

    def attend(
        module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
    ) -> tuple[Tensor, None]:
        # Neither way has a gradient. A last query that misses some keys shows a sliding window.
        is_plain = getattr(module, "is_causal", False) and not (
            query.requires_grad or options.get("dropout")
        )
        if not (is_plain and suits(query, key) and (mask is None or mask[..., -1, :].all())):
            return slower(module, query, key, value, mask, **options)
        _note_run(fast_path)
        return faster(query, key, value, options.get("scaling") or query.shape[-1] ** -0.5), None

    name = f"{before}_{fast_path.__name__}"
    AttentionInterface.register(name, attend)
    AttentionMaskInterface.register(name, AttentionMaskInterface()["sdpa"])
    config._attn_implementation = name
    return lambda: setattr(config, "_attn_implementation", before)
