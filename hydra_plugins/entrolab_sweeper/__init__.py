"""entrolab's sweeper. Hydra takes plugins only from this namespace package.

Every Hydra application in the environment imports this, so it loads nothing until it is used.
"""

from typing import Any

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext
from omegaconf import DictConfig


class EntrolabSweeper(Sweeper):
    """Hydra's basic sweeper, with studies and with settings that only some estimators have."""

    def __init__(self, max_batch_size: int | None, params: Any) -> None:
        self.max_batch_size, self.params = max_batch_size, params or {}

    def setup(self, *, hydra_context: HydraContext, task_function: Any, config: DictConfig) -> None:
        self.context, self.task, self.master = hydra_context, task_function, config

    def sweep(self, arguments: list[str]) -> Any:
        from entrolab.experiments.sweeper import run_sweep

        words = [f"{key}={value}" for key, value in self.params.items()]
        return run_sweep(
            self.context, self.task, self.master, words, arguments, self.max_batch_size
        )
