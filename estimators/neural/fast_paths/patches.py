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

from .matmul import fast_linear, is_cpu_float32, takes_onednn

Undo = Callable[[], None]

UNSUITABLE = (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError)
"""What an architecture may raise when it is not built as a fast path assumes."""
TOLERANCE = 1e-4
"""Relative. In half precision too, where the model's own rounding is being measured."""

_TANH_GELUS = ("NewGELUActivation", "FastGELUActivation", "GELUTanh", "PytorchGELUTanh")
_scored: ContextVar[Tensor | None] = ContextVar("scored", default=None)
_awaited: ContextVar[object] = ContextVar("awaited", default=None)
"""The fast path that is being probed, until it has run."""


def apply_fast_paths(network: Any, probe_losses: Callable[[], Tensor]) -> list[str]:
    """Keep each fast path that runs on the probe and leaves its losses alone. Return the names."""
    expected, kept = probe_losses(), []
    for fast_path in (onednn_matmul, fuse_gelu, trim_last_layer, skip_masked_keys):
        with suppress(*UNSUITABLE):
            undo, agrees = fast_path(network), False
            _awaited.set(fast_path)
            with suppress(*UNSUITABLE):
                agrees = bool((probe_losses() - expected).norm() <= TOLERANCE * expected.norm())
            if agrees and _awaited.get() is None:
                kept.append(fast_path.__name__)
            else:
                undo()
    return kept


def _note_run(fast_path: object) -> None:
    if _awaited.get() is fast_path:
        _awaited.set(None)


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


def _attend_in_two_parts(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    n_cached = key.shape[2] - query.shape[2]
    # The weights of the two parts carry no gradient. The last test is for a sliding window.
    if query.requires_grad or mask is None or not n_cached or not mask[..., -1, :].all():
        return AttentionInterface()["sdpa"](module, query, key, value, mask, **options)
    _note_run(skip_masked_keys)
    flash = partial(torch.ops.aten._scaled_dot_product_flash_attention_for_cpu, query)
    scale = options.get("scaling")
    old, old_weight = flash(key[:, :, :n_cached], value[:, :, :n_cached], scale=scale)
    new, new_weight = flash(
        key[:, :, n_cached:], value[:, :, n_cached:], is_causal=True, scale=scale
    )
    share = (new_weight - old_weight).sigmoid_()[..., None].to(old.dtype)
    return old.lerp_(new, share).transpose(1, 2).contiguous(), None


def skip_masked_keys(network: Any) -> Undo:
    """With a cache, torch applies a mask to every key. Only the new tokens' own keys need one."""
    config = network.config.get_text_config()
    if config._attn_implementation != "sdpa" or network.config.is_encoder_decoder:
        return lambda: None
    AttentionInterface.register("sdpa_in_two_parts", _attend_in_two_parts)
    AttentionMaskInterface.register("sdpa_in_two_parts", AttentionMaskInterface()["sdpa"])
    config._attn_implementation = "sdpa_in_two_parts"
    return lambda: setattr(config, "_attn_implementation", "sdpa")
