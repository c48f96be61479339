"""Shannon's guessing game."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from entrolab.analysis.intervals import mean_interval
from entrolab.arrays import Floats, Ints
from entrolab.corpora import Corpus
from entrolab.errors import EntrolabError
from entrolab.estimator import (
    FOLDS,
    SELECTS_ROWS,
    SPEED_ONLY,
    Context,
    Estimate,
    Identity,
    Spans,
    TableColumn,
)

from ..ngram import limits
from ..ngram.settings import checked_orders
from ..ngram.shannon import UNDERSAMPLED_SINGLETON_SHARE
from .trials import MAX_RANK, Trials, count_chars, sheet_identity

REVISION = 2
PLAYER_BYTES = 60  # For each training symbol, beside the index.


@dataclass(frozen=True)
class Guessing:
    """Σ i (q_i − q_(i+1)) log2 i ≤ F_N ≤ −Σ q_i log2 q_i, q_i the share found at guess i.

    From Shannon (1951). The row is the upper bound. The lower holds only for an ideal player, and
    a real one's can lie above the entropy. The player is a Kneser-Ney model of each order, or
    whoever gave the `ranks`. A few trials see too few ranks, which biases the bound low.
    """

    orders: Sequence[int] = field(default=(5,), metadata=SELECTS_ROWS)
    ranks: str | os.PathLike[str] | None = field(default=None, metadata=SELECTS_ROWS)
    split: str = "auto"
    threads: int | None = field(default=None, metadata=SPEED_ONLY)
    folds: int = field(default=5, metadata=FOLDS, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "orders", checked_orders(self.orders))

    def identify(self, corpus: Corpus) -> Identity:
        if self.ranks is None:
            return Identity("guessing", REVISION, learns_from=("train",), keeps_spans=False)
        return replace(sheet_identity("guessing", "ranks", self.ranks), revision=REVISION)

    def table_columns(self) -> list[TableColumn]:
        return [
            TableColumn("ideal_player_lower_bound", "lower if ideal", 3),
            TableColumn("top1_accuracy", "top-1", 3),
            TableColumn("mean_reciprocal_rank", "MRR", 3),
        ]

    def table_notes(self, estimate: Estimate) -> list[str]:
        return ["guessing gives Shannon's upper bound. His lower needs an ideal player."]

    def estimate(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        if self.ranks is None:
            return self._by_model(corpus, context)
        return self._by_person(corpus, self.ranks)

    def _by_person(self, corpus: Corpus, path: str | os.PathLike[str]) -> Iterator[Estimate]:
        trials = Trials.read(path, "rank", corpus.split(self.split))
        most = len(corpus.alphabet.symbols or range(MAX_RANK))
        ranks = trials.numbers("rank", 1, most, is_whole=True).astype(np.int64)
        counted = next(filter(trials.has, ("count", "percent")), None)
        weights = trials.numbers(counted, 0, 1e12, False) if counted else np.ones(len(ranks))
        n_chars = count_chars(corpus, self.split)
        for order, own in trials.by_order():
            tally: Any = np.bincount(ranks[own] - 1, weights[own])
            if not tally.sum():
                raise EntrolabError(f"Every {counted} for N = {order} in {path} is 0.")
            shares, found = tally / tally.sum(), tally > 0
            costs = -np.log2(shares[found])
            is_sample = counted != "percent" and not (tally % 1).any()
            details = _details(shares) | {"n_trials": int(tally.sum()) if is_sample else None}
            is_thin = bool((tally == 1).sum() > UNDERSAMPLED_SINGLETON_SHARE * tally.sum())
            yield Estimate(
                "human",
                "char",
                n_chars,
                total_bits=float(shares[found] @ costs) * n_chars,
                order=order,
                model=Path(path).name,
                details=details,
                interval=mean_interval(costs, tally[found]) if is_sample else None,
                undersampled=is_thin if is_sample else None,
            )

    def _by_model(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        """The shares come from the text itself, so learning them is paid for in `side_bits`."""
        from ..ngram.held_out import HeldOut
        from .player import guess_ranks

        cost = limits.index_bytes("char", max(self.orders)) + PLAYER_BYTES
        costs = {"train": cost, self.split: cost + limits.SCORING_BYTES + 4 * max(self.orders)}
        limits.require_capacity(corpus, "char", costs, "Use a shorter text or a lower order.")
        held_out = HeldOut.read(corpus, ["train", self.split], "char", "", context)
        unknown = ~held_out.known[held_out.targets]
        for order, ranks in guess_ranks(held_out, self.orders):
            shares = np.bincount(ranks) / len(ranks)
            ideal, paid = -np.log2(shares[ranks]), _learned_bits(ranks, held_out.n_symbols)
            row = held_out.row("held_out", order, paid, unknown, _details(shares))
            assert row.spans is not None
            spans = row.spans.text, row.spans.ends, row.spans.bits
            yield replace(row, spans=Spans(*spans, side_bits=row.spans.bits - ideal))


def _details(shares: Floats) -> dict[str, Any]:
    """An ideal player's shares fall with the rank, so the lower bound takes them in that order."""
    ranks, falling = np.arange(1, len(shares) + 1), np.sort(shares)[::-1]
    return {
        "ideal_player_lower_bound": float(ranks * -np.diff(falling, append=0) @ np.log2(ranks)),
        "top1_accuracy": float(shares[0]),
        "mean_reciprocal_rank": float(shares @ (1 / ranks)),
    }


def _learned_bits(ranks: Ints, n_symbols: int) -> Floats:
    """Return each rank's adaptive code length, under a prior that falls as 1 / rank."""
    order = np.argsort(ranks, kind="stable")
    tally, earlier = np.bincount(ranks), np.empty(len(ranks))
    earlier[order] = np.arange(len(ranks)) - np.repeat(np.cumsum(tally) - tally, tally)
    prior = 4 / np.arange(1, n_symbols + 1)
    return np.log2((np.arange(len(ranks)) + math.fsum(prior)) / (earlier + prior[ranks]))
