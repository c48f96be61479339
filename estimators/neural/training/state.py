"""How far training has come, in one file that holds no pickle."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from entrolab.runtime.atomic import write_atomically


@dataclass
class State:
    weights: list[Tensor]
    optimizers: list[Any]
    best: list[Tensor] = field(default_factory=list)
    history: list[tuple[int, float]] = field(default_factory=list)
    """Pairs of the tokens trained on so far and the validation bits per token."""
    n_rounds: int = 0
    seconds: float = 0.0

    @property
    def best_entry(self) -> tuple[int, float]:
        return min(self.history, key=lambda entry: entry[1])

    def note(self, n_tokens: int, bits: float) -> None:
        if math.isfinite(bits):
            self.history.append((n_tokens, bits))
            if self.best_entry[0] == n_tokens:
                self.best = [weights.detach().to("cpu", copy=True) for weights in self.weights]

    def restore_best(self) -> None:
        with torch.no_grad():
            for weights, best in zip(self.weights, self.best, strict=True):
                weights.copy_(best)

    def save(self, path: Path) -> None:
        """A failure to save does not stop the training."""
        tensors = {f"now {i}": weights.detach() for i, weights in enumerate(self.weights)}
        tensors |= {f"best {i}": weights for i, weights in enumerate(self.best)}
        for o, optimizer in enumerate(self.optimizers):
            for i, parts in optimizer.state_dict()["state"].items():
                tensors |= {f"{o} {i} {name}": value for name, value in parts.items()}
        notes = {
            "progress": msgspec.json.encode([self.history, self.n_rounds, self.seconds]).decode()
        }
        with suppress(OSError), write_atomically(path) as file:
            file.write(
                safetensors.torch.save({k: v.contiguous() for k, v in tensors.items()}, notes)
            )

    @classmethod
    def resume(cls, path: Path, network: Any, optimizers: list[Any]) -> "State":
        weights = list(network.parameters())
        try:
            with safetensors.safe_open(path, "pt") as file:
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
                progress = msgspec.json.decode(file.metadata()["progress"])
        except (OSError, safetensors.SafetensorError):
            return cls(weights, optimizers)
        for i, own in enumerate(weights):
            own.data.copy_(tensors.pop(f"now {i}"))
        best = [tensors.pop(f"best {i}") for i in range(len(weights))]
        saved = [optimizer.state_dict() for optimizer in optimizers]
        for key, value in tensors.items():
            o, i, name = key.split()
            saved[int(o)]["state"].setdefault(int(i), {})[name] = value
        for optimizer, contents in zip(optimizers, saved, strict=True):
            optimizer.load_state_dict(contents)
        return cls(weights, optimizers, best, *progress)
