"""The training loop. Every random choice follows from the seed and the step, so it can resume."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from entrolab.arrays import Ints
from entrolab.estimator import Context

from ..loading.lstm import Lstm
from ..scoring.heads import cache_options
from ..scoring.kv_cache import KVCache, LayerFutures, layer_futures
from .muon import Muon
from .recipe import CHAIN_SEGMENTS, Recipe
from .state import State

N_VALIDATIONS = 12
VALIDATION_SHARE = 0.005  # Of the tokens of training, for each validation.
SECONDS_BETWEEN_SAVES = 60
WARM_UP_SHARE, DECAY_SHARE = 0.02, 0.6
ADAM_SHARE_OF_MUON_RATE = 0.25
WEIGHT_DECAY = 0.05


@dataclass(frozen=True, eq=False)
class Training:
    network: Any
    recipe: Recipe
    window: int
    is_new: bool
    """A new network carries memory between segments. A pretrained one reads whole windows."""
    start_token: int
    train: Ints
    valid: Ints

    @property
    def segment(self) -> int:
        return self.window // 2 if self.is_new else self.window

    @property
    def passage_tokens(self) -> int:
        return min(self.segment * (CHAIN_SEGMENTS if self.is_new else 1), len(self.train))

    @property
    def n_tokens(self) -> int:
        return min(self.recipe.tokens, self.recipe.epochs * len(self.train))

    def run(self, progress_file: Path, context: Context) -> dict[str, Any]:
        """Train, restore the weights that did best on validation, and return a summary."""
        tokens_per_round = self.recipe.batch * self.passage_tokens
        n_rounds = math.ceil(self.n_tokens / tokens_per_round)
        checks = {math.ceil(n_rounds * (i + 1) / N_VALIDATIONS) for i in range(N_VALIDATIONS)}
        state = State.resume(progress_file, self.network.requires_grad_(True), self._optimizers())
        if not state.history:
            state.note(0, self._validation_bits())
        began, saved = time.monotonic() - state.seconds, time.monotonic()
        with context.progress("Training", n_rounds) as advance:
            advance(state.n_rounds)
            for i in range(state.n_rounds, n_rounds):
                self._round(i, n_rounds, state.optimizers)
                state.n_rounds = i + 1
                if state.n_rounds in checks:
                    state.note(state.n_rounds * tokens_per_round, self._validation_bits())
                state.seconds = time.monotonic() - began
                if time.monotonic() - saved >= SECONDS_BETWEEN_SAVES:
                    state.save(progress_file)
                    saved = time.monotonic()
                advance(1)
        state.restore_best()
        return {
            "window": self.window,
            "n_parameters": self.network.num_parameters(),
            "trained_tokens": n_rounds * tokens_per_round,
            "chosen_at_tokens": state.best_entry[0],
            "valid_bits_per_token": state.history,
            "training_seconds": state.seconds,
        }

    def _optimizers(self) -> list[Any]:
        rate, weights = self.recipe.learning_rate, list(self.network.parameters())
        if not self.is_new:
            return [torch.optim.AdamW(weights, rate, weight_decay=0, fused=True)]
        table = self.network.get_input_embeddings().weight
        matrices = [w for w in weights if w.ndim == 2 and w is not table]
        rest = [w for w in weights if w.ndim != 2 or w is table]
        adam = torch.optim.Adam(rest, rate * ADAM_SHARE_OF_MUON_RATE, (0.9, 0.98), fused=True)
        return [Muon(matrices, rate, WEIGHT_DECAY), adam]

    def _round(self, i: int, n_rounds: int, optimizers: list[Any]) -> None:
        """Train on one batch of passages, with an optimiser step for each segment."""
        torch.manual_seed(self.recipe.seed * 1_000_003 + i)
        done = (i + 0.5) / n_rounds
        for optimizer in optimizers:
            share = min(done / WARM_UP_SHARE, 1, (1 - done) / DECAY_SHARE)
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * share
        self.network.train()
        numbers = range(i * self.recipe.batch, (i + 1) * self.recipe.batch)
        for nats in self._losses(np.stack([self._passage(number) for number in numbers])):
            nats.mean().backward()
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()

    def _passage(self, number: int) -> Ints:
        """Each pass over the text cuts it at other places, and shuffles the passages."""
        length = self.passage_tokens
        epoch, place = divmod(number, n_passages := len(self.train) // length)
        random = np.random.default_rng([self.recipe.seed, epoch])
        start = random.integers(len(self.train)) + length * random.permutation(n_passages)[place]
        return self.train.take(np.arange(start, start + length), mode="wrap")

    def _validation_bits(self) -> float:
        """Return the mean bits per token on evenly spaced validation passages."""
        length = min(self.passage_tokens, len(self.valid))
        passages = self.valid[: len(self.valid) // length * length].reshape(-1, length)
        wanted = max(self.recipe.batch, 4, int(VALIDATION_SHARE * self.n_tokens / length))
        passages = passages[:: math.ceil(len(passages) / wanted)]
        batches = np.split(passages, range(self.recipe.batch, len(passages), self.recipe.batch))
        self.network.eval()
        with torch.no_grad():
            total = sum(float(nats.sum()) for batch in batches for nats in self._losses(batch))
        return total / passages.size / math.log(2)

    def _losses(self, passages: Ints) -> Iterator[Tensor]:
        """Yield each segment's token losses, given the start token and the previous segment."""
        network, segment = self.network, self.segment
        targets = torch.from_numpy(passages.astype(np.int64)).to(network.device)
        inputs = torch.nn.functional.pad(targets[:, :-1], (1, 0), value=self.start_token)
        past: LayerFutures = []
        options: dict[str, Any] = (
            {"state": []} if isinstance(network, Lstm) else {"use_cache": False}
        )
        for first in range(0, targets.shape[1], segment):
            if self.is_new and not isinstance(network, Lstm):
                n_dropped, present = segment * (first > segment), layer_futures(network)
                cache = KVCache(network, past, n_dropped, min(first, segment), present)
                options, past = cache_options(network, cache), present
            with torch.autocast("cuda", torch.bfloat16, enabled=targets.is_cuda):
                logits = network(input_ids=inputs[:, first : first + segment], **options).logits
            wanted = targets[:, first : first + segment].flatten()
            yield torch.nn.functional.cross_entropy(
                logits.flatten(0, 1).float(), wanted, reduction="none"
            )
