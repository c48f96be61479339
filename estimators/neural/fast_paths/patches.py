"""Changes to a model that save time and leave its answer as it is. Each is checked on a probe."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .matmul import PREFERS_ONEDNN, fast_linear, is_cpu_float32

Undo = Callable[[], None]

_TANH_GELUS = ("NewGELUActivation", "FastGELUActivation", "GELUTanh", "PytorchGELUTanh")
_scored: ContextVar[Tensor | None] = ContextVar("scored", default=None)


def _gelu(_: Any, values: Tensor) -> Tensor:
    if values.requires_grad or not (is_cpu_float32(values) and values.is_contiguous()):
        return torch.nn.functional.gelu(values, approximate="tanh")
    from .cpu_kernels import gelu_in_place

    gelu_in_place(values.view(-1).numpy())
    return values


def _replace_forward(network: Any, ways: dict[str, Callable[[Any, Tensor], Tensor]]) -> Undo:
    """Of each module whose class has one of these names."""
    found = [module for module in network.modules() if type(module).__name__ in ways]
    for module in found:
        module.forward = partial(ways[type(module).__name__], module)

    def undo() -> None:
        for module in found:
            del module.forward

    return undo


def fuse_gelu(network: Any) -> Undo:
    """GPT-2's activation is written as eight separate operations."""
    return _replace_forward(network, dict.fromkeys(_TANH_GELUS, _gelu))


def onednn_matmul(network: Any) -> Undo:
    """GPT-2's Conv1D is a linear layer with its weights transposed."""
    ways = {
        "Linear": lambda layer, rows: fast_linear(rows, layer.weight, layer.bias),
        "Conv1D": lambda layer, rows: fast_linear(rows, layer.weight.T, layer.bias),
    }
    return _replace_forward(network, ways)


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
    whole = getattr(last, method)

    def trimmed(hidden: Tensor, *arguments: Any, **options: Any) -> Tensor:
        if (scored := _scored.get()) is None:
            return whole(hidden, *arguments, **options)
        output = torch.zeros_like(hidden)
        output[scored] = whole(hidden[scored][None], *arguments, **options)[0]
        return output

    setattr(last, method, trimmed)
    return lambda: delattr(last, method)


def skip_masked_keys(network: Any) -> Undo:
    """With a cache, torch applies a mask to every key. Only the new tokens' own keys need one."""
    from transformers import AttentionInterface, AttentionMaskInterface

    sdpa = AttentionInterface()["sdpa"]

    def attend(
        module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
    ) -> tuple[Tensor, None]:
        n_cached = key.shape[2] - query.shape[2]
        # The weights of the two parts carry no gradient. The last test is for a sliding window.
        if query.requires_grad or mask is None or not n_cached or not mask[..., -1, :].all():
            return sdpa(module, query, key, value, mask, **options)
        flash = partial(torch.ops.aten._scaled_dot_product_flash_attention_for_cpu, query)
        scale = options.get("scaling")
        old, old_weight = flash(key[:, :, :n_cached], value[:, :, :n_cached], scale=scale)
        new, new_weight = flash(
            key[:, :, n_cached:], value[:, :, n_cached:], is_causal=True, scale=scale
        )
        share = (new_weight - old_weight).sigmoid_()[..., None].to(old.dtype)
        return old.lerp_(new, share).transpose(1, 2).contiguous(), None

    config = network.config
    if (
        config._attn_implementation != "sdpa"
        or network.device.type != "cpu"
        or config.is_encoder_decoder
    ):
        return lambda: None
    AttentionInterface.register("sdpa_in_two_parts", attend)
    AttentionMaskInterface.register("sdpa_in_two_parts", AttentionMaskInterface()["sdpa"])
    network.config._attn_implementation = "sdpa_in_two_parts"
    return lambda: setattr(network.config, "_attn_implementation", "sdpa")


FAST_PATHS = (*[onednn_matmul] * PREFERS_ONEDNN, fuse_gelu, trim_last_layer, skip_masked_keys)
