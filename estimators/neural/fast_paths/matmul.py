"""Matrix multiplication in float32, by the faster of torch's two CPU libraries.

torch uses MKL, which on AMD's processors runs at under half of oneDNN's rate.
"""

from typing import Any

import torch
from torch import Tensor

MIN_ROWS = 8
PREFERS_ONEDNN = torch.backends.mkldnn.is_available() and "AMD" in torch.cpu.get_capabilities().get(
    "cpu_name", ""
)


def is_cpu_float32(values: Tensor) -> bool:
    return values.is_cpu and values.dtype == torch.float32


def fast_linear(rows: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `rows @ weights.T + bias`."""
    if not (PREFERS_ONEDNN and is_cpu_float32(rows) and rows.shape[:-1].numel() >= MIN_ROWS):
        return torch.nn.functional.linear(rows, weights, bias)
    if torch.is_grad_enabled():
        return _OneDnnLinear.apply(rows, weights, bias)
    return torch.ops.mkldnn._linear_pointwise(rows, weights, bias, "none", [], "")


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
