"""Handing a sweep's jobs to one of Hydra's launchers."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig

from entrolab.errors import EntrolabError, first_line, require_flag
from entrolab.records.store import Store, Stored
from entrolab.runtime.machine import available_cores

from .configs import Configs, plain_errors
from .runner import Workers, release, run_job
from .stopping import note_sweep, what_was_saved
from .sweep import Sweep


def launch(configs: Configs, sweep: Sweep) -> list[Stored]:
    config = configs.compose(sweep.launch_overrides)
    require_flag("force", config.force)
    results_dir = Path(str(config.results_dir)).expanduser().absolute()
    try:
        results_dir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EntrolabError(f"Cannot use results_dir={results_dir}: {error.strerror}.") from None
    name = config.hydra.runtime.choices["hydra/launcher"]
    n_jobs = len(sweep.jobs)
    workers = Workers(
        n_jobs,
        _threads_each(name, config, n_jobs),
        name != "basic",
        configs.own_folder,
        time.time(),
    )
    note_sweep(Store(results_dir), workers.launched)
    context = HydraContext(configs.loader, Callbacks(config))
    try:
        with plain_errors():
            launcher = Plugins.instance().instantiate_launcher(
                hydra_context=context,
                task_function=partial(run_job, Store(results_dir), workers),
                config=config,
            )
            return [job.return_value for job in launcher.launch(sweep.jobs, initial_job_idx=0)]
    except EntrolabError:
        raise
    except Exception as error:  # Jobs record their own failures, so a worker has been killed.
        raise EntrolabError(
            f"The {name} launcher stopped: {first_line(error)} {what_was_saved()}"
        ) from None
    finally:
        release()
        _remove_empty_folders(Path(config.hydra.sweep.dir))


def _threads_each(name: str, config: DictConfig, n_jobs: int) -> int | None:
    """Workers on this machine share its cores out. None leaves a job all that it is allotted."""
    cores, launcher = available_cores(), config.hydra.launcher
    if name == "ray" and (asked := launcher.ray.remote.get("num_cpus")):
        return max(1, int(asked))
    if name == "ray" and launcher.ray.init.get("address"):
        return 1  # What Ray reserves for a task by default.
    if name == "joblib":
        asked = launcher.n_jobs
        n_jobs = min(n_jobs, max(1, asked if asked > 0 else cores + 1 + asked))
    return max(1, cores // n_jobs) if name in ("joblib", "ray", "submitit_local") else None


def _remove_empty_folders(folder: Path) -> None:
    """Hydra makes one for each job, whether or not the launcher logs anything there."""
    with suppress(OSError):
        for inner in [*(path for path in folder.iterdir() if path.name.isdigit()), folder]:
            inner.rmdir()
