"""Matrix products in float32, by the faster of torch's two CPU libraries.

torch takes them from MKL, which on AMD's processors runs at under half of oneDNN's rate.
"""

from typing import Any

import torch
from torch import Tensor

FEWEST_ROWS = 8
PREFERS_ONEDNN = torch.backends.mkldnn.is_available() and "AMD" in torch.cpu.get_capabilities().get(
    "cpu_name", ""
)


def is_cpu_float32(values: Tensor) -> bool:
    return values.is_cpu and values.dtype == torch.float32


def product(rows: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    """`rows @ weights.T + bias`."""
    if not (PREFERS_ONEDNN and is_cpu_float32(rows) and rows.shape[:-1].numel() >= FEWEST_ROWS):
        return torch.nn.functional.linear(rows, weights, bias)
    if torch.is_grad_enabled():
        return _Product.apply(rows, weights, bias)
    return torch.ops.mkldnn._linear_pointwise(rows, weights, bias, "none", [], "")


class _Product(torch.autograd.Function):
    """torch does not know the gradient of oneDNN's."""

    @staticmethod
    def forward(context: Any, rows: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(rows, weights)
        return product(rows, weights, bias)

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weights), wanted = context.saved_tensors, context.needs_input_grad
        inputs, outputs = rows.flatten(0, -2).T, slopes.flatten(0, -2).T

        def of_weights() -> Tensor:  # Laid out as they are, so that it need not be copied.
            return (
                product(outputs, inputs) if weights.is_contiguous() else product(inputs, outputs).T
            )

        return (
            product(slopes, weights.T) if wanted[0] else None,
            of_weights() if wanted[1] else None,
            outputs.sum(1) if wanted[2] else None,
        )
