"""The Muon optimiser (Jordan and others, 2024): momentum, made orthogonal.

torch has one too, but it always multiplies in bfloat16, which most CPUs do very slowly.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from ..fast_paths.matmul import fast_linear

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
N_ITERATIONS = 5


def orthogonalised(matrix: Tensor) -> Tensor:
    """Return a matrix with the same singular vectors, and each singular value near 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    x = (matrix / (matrix.norm() + 1e-7)).to(torch.bfloat16 if matrix.is_cuda else matrix.dtype)
    for _ in range(N_ITERATIONS):
        gram = fast_linear(x, x)
        x = fast_linear(b * gram + c * fast_linear(gram, gram), x.T).add_(x, alpha=a)
    return x


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        [group] = self.param_groups
        for weights in group["params"]:
            mean = self.state[weights].setdefault("momentum", torch.zeros_like(weights))
            update = orthogonalised(
                weights.grad.lerp(mean.lerp_(weights.grad, 1 - MOMENTUM), MOMENTUM)
            )
            scale = max(1, len(weights) / weights.shape[1]) ** 0.5
            weights.mul_(1 - group["lr"] * group["weight_decay"])
            weights.add_(update, alpha=-group["lr"] * scale)
