"""The task function: one job, in whichever process the launcher has put it."""

import gc
import math
import sys
import time
import traceback
from collections.abc import Hashable, Iterable
from contextlib import chdir, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import msgspec
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from entrolab.errors import EntrolabError, first_line, without_credentials
from entrolab.estimator import Context
from entrolab.jobs.completion import complete
from entrolab.jobs.failures import clear_failures, failed, failure_header
from entrolab.records.frame import to_frame
from entrolab.records.rows import record_rows
from entrolab.records.schema import Record
from entrolab.records.store import Store, Stored
from entrolab.runtime.machine import available_cores

from .arguments import ESTIMATOR_PATHS
from .messages import say
from .patterns import require_no_pattern
from .settings import Settings, require_read
from .stopping import note_sweep
from .studies import Study

if TYPE_CHECKING:
    import pandas as pd

WRONG_COMMAND = 2

_kept: dict[str, tuple[Hashable, Any]] = {}
"""The corpus and the model of this process's last job, for the next one."""


@dataclass(frozen=True)
class Outcome:
    """What a job returns to Hydra's callbacks and sweepers."""

    record: Record
    path: Path | None
    objective: str

    @property
    def rows(self) -> "pd.DataFrame":
        return to_frame(record_rows(Stored(self.record, self.path)))

    def __float__(self) -> float:
        """The lowest `objective` among its rows. A failed job's is infinite."""
        values = (row.get(self.objective) for row in record_rows(Stored(self.record)))
        return min((value for value in values if isinstance(value, int | float)), default=math.inf)


def make_importable(folders: Iterable[Path]) -> None:
    """Let a user's `_target_`s name the modules there. Each worker has to do this too."""
    sys.path += [str(folder) for folder in folders if str(folder) not in sys.path]


@dataclass
class Task:
    own_folders: list[Path]
    shows_tracebacks: bool
    shows_jobs: bool
    launched: float = field(default_factory=time.time)
    n_jobs: int | None = None
    shared_keys: set[str] | None = None
    """These two are known only to entrolab's own sweeper."""
    study: Study | None = None
    outcomes: list[Outcome] = field(default_factory=list)
    launch_folders: set[Path] = field(default_factory=set)

    def begin(self, results_dir: str, launch_folder: str) -> None:
        store = Store.at(results_dir)
        try:
            store.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise EntrolabError(
                f"Cannot use results_dir={results_dir}: {error.strerror}."
            ) from None
        note_sweep(store, self.launched)
        self.launch_folders.add(Path(launch_folder).absolute())

    def finish(self) -> None:
        """Hydra makes a folder for each job, whether or not anything is written there."""
        _kept.clear()
        for folder in self.launch_folders:
            for inner in (
                [*folder.glob("[0-9]*"), folder] if folder.name.startswith("launch-") else ()
            ):
                with suppress(OSError):
                    inner.rmdir()

    def __call__(self, config: DictConfig) -> Outcome:
        """A job's failure is recorded and not raised: Hydra would report only a sweep's first."""
        make_importable(self.own_folders)
        hydra, started = HydraConfig.get(), time.perf_counter()
        is_single = hydra.mode is not None and hydra.mode.name == "RUN"
        position = 0 if is_single else hydra.job.num
        try:
            with chdir(hydra.runtime.cwd):  # Typed paths mean the same with hydra.job.chdir=true.
                folder = hydra.run.dir if is_single else hydra.sweep.dir
                self.begin(str(config.get("results_dir", "results/runs")), folder)
                settings = self._settings(config, hydra)
                store = settings.store
        except (EntrolabError, OmegaConfBaseException) as error:
            _refuse(first_line(error))
        choices = (hydra.runtime.choices.get(group) or group for group in ("corpus", "estimator"))
        header = failure_header(vars(settings), *choices)
        header = msgspec.structs.replace(header, launched=self.launched, position=position)
        try:
            stored, was_stored = self._attempt(settings, store, hydra, position)
            clear_failures(header, store)
            result = f"done in {time.perf_counter() - started:.1f} s"
            result = "skipped, as its record exists" if was_stored else result
        except Exception as error:
            stored = Stored(failed(header, error, time.perf_counter() - started))
            if self.shows_tracebacks:
                print(without_credentials(traceback.format_exc()), file=sys.stderr)
        n_jobs = 1 if is_single else self.n_jobs
        if failure := stored.record.failure:
            _kept.clear()
            gc.collect()  # The traceback's frames may have held a model.
            with suppress(OSError, EntrolabError):  # A full disk must not end the sweep.
                stored = store.save(stored.record)
            # A lone job's table follows at once, and says why.
            result = "failed" if n_jobs == 1 else f"failed: {failure.message}"
        count = f"{position + 1}/{n_jobs}" if n_jobs else position + 1
        say(f"[{count}] {stored.record.corpus}, {stored.record.inputs.estimator}: {result}")
        self.outcomes.append(outcome := Outcome(*stored, settings.objective))
        if _is_optimised(hydra) and not failure and float(outcome) == math.inf:
            _refuse(f"objective={settings.objective} is no column with a number in this job.")
        return outcome

    def _settings(self, config: DictConfig, hydra: Any) -> Settings:
        if self.shared_keys is None:
            require_read(config, hydra.overrides.hydra)
        settings = Settings.of(config, self.shared_keys)
        if self.shared_keys is None:
            require_no_pattern({"corpus": settings.corpus, "estimator": settings.estimator})
        estimator = dict(settings.estimator)
        if _is_optimised(hydra) and estimator.get("split") == "auto":
            estimator["split"] = "valid"  # Settings are never chosen on the text that is reported.
        for name in ESTIMATOR_PATHS if hydra.job.chdir else ():
            if isinstance(path := estimator.get(name), str) and Path(path).exists():
                estimator[name] = str(Path(path).absolute())
        return replace(settings, estimator=estimator)

    def _attempt(
        self, settings: Settings, store: Store, hydra: Any, position: int
    ) -> tuple[Stored, bool]:
        is_parallel = (
            hydra.mode.name == "MULTIRUN" and hydra.runtime.choices["hydra/launcher"] != "basic"
        )
        threads = _threads_each(hydra, self.n_jobs) if is_parallel else available_cores()
        context = Context(threads, show_progress=not is_parallel, kept=_kept)
        family = settings.estimator.get("_target_")
        if _kept.get("family") != (family, None):  # Another family has no use for the last model.
            for slot in _kept.keys() - {"corpus"}:
                del _kept[slot]
            _kept["family"] = family, None
        with chdir(hydra.runtime.cwd):
            described = repr([settings.corpus, settings.alphabet])
            corpus = context.keep("corpus", described, settings.build_corpus)
        return complete(
            settings.plan(corpus, self.launched, position), store, context, settings.force
        )


def _refuse(message: str) -> NoReturn:
    say(f"entrolab: {message}")
    raise SystemExit(WRONG_COMMAND) from None  # Hydra would print any other error again.


def _is_optimised(hydra: Any) -> bool:
    is_grid = hydra.runtime.choices.get("hydra/sweeper") in ("entrolab", "basic")
    return hydra.mode.name == "MULTIRUN" and not is_grid


def _threads_each(hydra: Any, n_jobs: int | None) -> int:
    """Workers on one machine share its cores out. On a cluster a job has all of its own."""
    cores, launcher, name = (
        available_cores(),
        hydra.launcher,
        hydra.runtime.choices["hydra/launcher"],
    )
    n_workers = n_jobs or hydra.sweeper.get("n_jobs") or cores
    if name == "ray" and (asked := launcher.ray.remote.get("num_cpus")):
        return max(1, int(asked))
    if name == "ray" and launcher.ray.init.get("address"):
        return 1  # What Ray reserves for a task by default.
    if name == "joblib":
        asked = launcher.n_jobs
        n_workers = min(n_workers, max(1, asked if asked > 0 else cores + 1 + asked))
    return max(1, cores // n_workers) if name in ("joblib", "ray", "submitit_local") else cores
