"""The gradient steps of dynamic evaluation, and the state that a job needs to resume them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from entrolab.runtime import checkpoints
from entrolab.runtime.checkpoints import Checkpoint
from entrolab.runtime.machine import require_memory

from ..loading.model import LanguageModel

WARM_UP_STEPS = 4  # Adam's first steps move every weight by the whole rate, whatever its gradient.
EXPECTED_BYTES_PER_SECOND = 1e9  # Of saving, until a save has been timed.


class Learner:
    """Adam without momentum, at a rate that is relative to each tensor's root mean square."""

    def __init__(self, weights: list[Tensor], rate: float) -> None:
        self.weights, self.n_steps = weights, 0
        self.rates = [rate * float(w.detach().square().mean().sqrt()) for w in weights]
        groups = [{"params": [w]} for w in weights]
        self.optimizer = torch.optim.Adam(groups, betas=(0.0, 0.99), fused=True)
        for w in weights:
            moments = {name: torch.zeros_like(w) for name in ("exp_avg", "exp_avg_sq")}
            self.optimizer.state[w] = {"step": w.new_zeros(()), **moments}
        self._put_off_saving(2 * sum(w.nbytes for w in weights) / EXPECTED_BYTES_PER_SECOND)

    def step(self, loss: Tensor) -> None:
        first = 1 / WARM_UP_STEPS
        share = first + (1 - first) * min(1, self.n_steps / WARM_UP_STEPS)
        for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = rate * share
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.n_steps += 1

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, checkpoint: Checkpoint, n_tokens: int) -> None:
        started = time.monotonic()
        arrays = [tensor.cpu().numpy() for tensor in self._tensors()]
        checkpoint.save_state([np.array([self.n_steps, n_tokens]), *arrays])
        self._put_off_saving(time.monotonic() - started)

    def restore(self, checkpoint: Checkpoint) -> int:
        """Take up the saved state, if any, and return how many tokens it had read."""
        if checkpoint.path is None or not checkpoint.path.exists():
            return 0
        counts, copies = np.zeros(2, np.int64), [tensor.cpu() for tensor in self._tensors()]
        checkpoint.restore_state([counts, *(tensor.numpy() for tensor in copies)])
        for tensor, restored in zip(self._tensors(), copies, strict=True):
            tensor.copy_(restored)
        self.n_steps = int(counts[0])
        return int(counts[1])

    def _tensors(self) -> Iterator[Tensor]:
        """Adam's first moment is just the last gradient, so it need not be saved."""
        for weights in self.weights:
            adam = self.optimizer.state[weights]
            yield from (t.view(-1) for t in (weights.data, adam["step"], adam["exp_avg_sq"]))

    def _put_off_saving(self, seconds_per_save: float) -> None:
        self._due = time.monotonic() + checkpoints.WORK_PER_SAVE * seconds_per_save


@contextmanager
def learning(model: LanguageModel, rate: float) -> Iterator[Learner]:
    """The steps are taken on copies, so the weights themselves are never written.

    The embeddings stay as they are: they cost most to update, and a segment touches few of them.
    """
    network = model.network
    tables = network.get_input_embeddings(), network.get_output_embeddings()
    fixed = {id(table.weight) for table in tables if table is not None}
    learned = [p for p in network.parameters() if id(p) not in fixed]
    require_memory(
        4 * sum(p.nbytes for p in learned),
        "Dynamic evaluation",
        "Use a smaller model, or estimator=mixture with estimator.learning_rate=0.",
        model.free_device_bytes,
    )
    originals = [p.data for p in learned]
    try:
        for p in learned:
            p.data = p.data.clone(memory_format=torch.contiguous_format)
            p.requires_grad_(True)
        # cuDNN gives an LSTM's gradients only in training mode.
        with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
            yield Learner(learned, rate)
    finally:
        for p, original in zip(learned, originals, strict=True):
            p.data, p.grad = original, None
            p.requires_grad_(False)
