"""What is trained, and for how long."""

from dataclasses import dataclass

CHAIN_SEGMENTS = 4
"""Memory is carried through this many steps. Then each row of the batch starts a new passage."""


@dataclass(frozen=True)
class Recipe:
    layers: int
    width: int
    vocabulary: int
    window: int
    """Its second half is the segment being trained on, and its first half the KV cache."""
    batch: int
    """The number of segments in an optimiser step."""
    tokens: int
    """The training budget, unless that would pass over the text more than `epochs` times."""
    epochs: int
    learning_rate: float
    architecture: str = "transformer"
    unit: str = "subword"
    seed: int = 0


PRESETS = {
    "cpu": Recipe(4, 192, 4096, 512, 12, 12_000_000, 12, 0.02),
    "gpu": Recipe(12, 768, 16384, 2048, 16, 1_000_000_000, 12, 0.01),
}
FINE_TUNING = {
    "cpu": {"window": 1024, "batch": 1, "tokens": 200_000, "epochs": 3, "learning_rate": 1e-4},
    "gpu": {"window": 1024, "batch": 8, "tokens": 100_000_000, "epochs": 3, "learning_rate": 1e-4},
}
