"""Cover and King's gambling estimate."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from entrolab.analysis.intervals import mean_interval
from entrolab.corpora import Corpus
from entrolab.errors import EntrolabError, require_whole
from entrolab.estimator import SELECTS_ROWS, Context, Estimate, Identity

from .trials import MAX_RANK, Trials, count_chars, sheet_identity

SMALLEST_BET = 1e-300  # A player who bets nothing on what comes is ruined, and gives no estimate.


@dataclass(frozen=True)
class Gambling:
    """H = (1 − log_k(S_n) / n) log2 k, for capital S_n after n bets at odds of k for 1.

    From Cover and King (1978). Each `bet` is the share of the capital that lay on the symbol that
    came, so H is the mean of −log2 bet. It is a code length of the trials, and so biased high.
    """

    bets: str | os.PathLike[str] | None = field(default=None, metadata=SELECTS_ROWS)
    odds: int = 27
    split: str = "auto"

    def __post_init__(self) -> None:
        require_whole("estimator.odds", self.odds, 2, MAX_RANK)

    def identify(self, corpus: Corpus) -> Identity:
        return sheet_identity("gambling", "bets", self._path)

    def estimate(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        trials = Trials.read(self._path, "bet", corpus.split(self.split))
        costs = 0.0 - np.log2(trials.numbers("bet", SMALLEST_BET, 1, is_whole=False))
        n_chars = count_chars(corpus, self.split)
        for order, own in trials.by_order():
            log2_capital = float((math.log2(self.odds) - costs[own]).sum())
            yield Estimate(
                "human",
                "char",
                n_chars,
                total_bits=float(costs[own].mean()) * n_chars,
                order=order,
                model=self._path.name,
                details={"n_trials": int(own.sum()), "log2_capital": log2_capital},
                interval=mean_interval(costs[own], np.ones(own.sum())),
            )

    @property
    def _path(self) -> Path:
        if self.bets is None:
            raise EntrolabError(
                "gambling needs estimator.bets, a CSV file. `entrolab play gambling` makes one."
            )
        return Path(self.bets)
