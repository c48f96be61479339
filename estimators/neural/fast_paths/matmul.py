"""Matrix multiplication in float32, by the faster of torch's two CPU libraries.

torch uses MKL, which on AMD's processors runs at under half of oneDNN's rate.
"""

from contextlib import suppress
from functools import cache
from typing import Any

import torch
from llvmlite.binding import get_host_cpu_features
from torch import Tensor

MIN_ROWS = 8


def is_cpu_float32(values: Tensor) -> bool:
    return values.is_cpu and values.dtype == torch.float32


def _onednn_linear(rows: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, weights, bias, "none", [], "")


@cache
def _prefers_onednn() -> bool:
    """Only AMD's processors have SSE4a. The operator is private to torch, so it is probed."""
    rows = torch.arange(24, dtype=torch.float32, device="cpu").view(MIN_ROWS, -1)
    with suppress(AttributeError, RuntimeError, TypeError):
        is_amd = bool(get_host_cpu_features().get("sse4a"))
        return is_amd and _onednn_linear(rows, rows, None).equal(rows @ rows.T)
    return False


def takes_onednn(rows: Tensor) -> bool:
    return is_cpu_float32(rows) and rows.shape[:-1].numel() >= MIN_ROWS and _prefers_onednn()


def fast_linear(rows: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `rows @ weights.T + bias`."""
    if not takes_onednn(rows):
        return torch.nn.functional.linear(rows, weights, bias)
    linear = _OneDnnLinear.apply if torch.is_grad_enabled() else _onednn_linear
    return linear(rows, weights, bias)


class _OneDnnLinear(torch.autograd.Function):
    """Adds the backward pass that torch lacks for oneDNN's linear layer."""

    @staticmethod
    def forward(context: Any, rows: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(rows, weights)
        return fast_linear(rows, weights, bias)

    @staticmethod
    def backward(context: Any, gradients: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weights), wanted = context.saved_tensors, context.needs_input_grad
        inputs, outputs = rows.flatten(0, -2).T, gradients.flatten(0, -2).T

        def weight_gradient() -> Tensor:  # In the weights' own layout, to avoid a copy.
            return (
                fast_linear(outputs, inputs)
                if weights.is_contiguous()
                else fast_linear(inputs, outputs).T
            )

        return (
            fast_linear(gradients, weights.T) if wanted[0] else None,
            weight_gradient() if wanted[1] else None,
            outputs.sum(1) if wanted[2] else None,
        )
