"""What the sweeper plugin does: it hands a sweep's jobs to one of Hydra's launchers."""

from dataclasses import dataclass, field, replace
from typing import Any

from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from entrolab.errors import EntrolabError, first_line

from .arguments import as_overrides
from .stopping import what_was_saved
from .sweeps import plan_sweep
from .task import Task


@dataclass
class SweeperConfig:
    _target_: str = "hydra_plugins.entrolab_sweeper.EntrolabSweeper"
    max_batch_size: int | None = None
    params: dict[str, str] = field(default_factory=dict)


def run_sweep(
    context: HydraContext,
    task: Task,
    master: DictConfig,
    params: list[str],
    arguments: list[str],
    max_batch_size: int | None,
) -> list[Any]:
    loader = context.config_loader
    params = [override for word in params for override in as_overrides(word)]
    sweep = plan_sweep(loader, master, [*params, *arguments])
    if task.shows_jobs:
        configs = (loader.load_sweep_config(sweep.config, list(job)) for job in sweep.jobs)
        print("---\n".join(map(_as_yaml, configs)), end="")
        return []
    task.begin(str(sweep.config.get("results_dir", "results/runs")), sweep.config.hydra.sweep.dir)
    each = replace(task, n_jobs=len(sweep.jobs), shared_keys=sweep.shared_keys, outcomes=[])
    launcher = Plugins.instance().instantiate_launcher(context, each, sweep.config)
    size, returns = max_batch_size or len(sweep.jobs), []
    try:
        for first in range(0, len(sweep.jobs), size or 1):
            returns.append(launcher.launch(sweep.jobs[first : first + size], first))
    except Exception as error:  # Jobs record their own failures.
        if type(error).__module__.startswith(("hydra.", "omegaconf.")):
            raise
        name = sweep.config.hydra.runtime.choices["hydra/launcher"]
        raise EntrolabError(
            f"The {name} launcher stopped: {first_line(error)} {what_was_saved()}"
        ) from None
    task.study = sweep.study
    task.outcomes += [job.return_value for batch in returns for job in batch]
    return returns


def _as_yaml(config: DictConfig) -> str:
    return OmegaConf.to_yaml(
        OmegaConf.masked_copy(config, [str(k) for k in config if k != "hydra"])
    )
