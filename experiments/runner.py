"""Running one job of a sweep, in whichever process the launcher has put it."""

import gc
import os
import sys
import time
import traceback
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from entrolab.context import Context
from entrolab.corpora import build, build_corpus, resolve_target
from entrolab.errors import EntrolabError, first_line, without_credentials
from entrolab.estimator import unrecorded_settings
from entrolab.jobs import Job
from entrolab.records import SCHEMA_VERSION, Record, digest, record_path, write_record
from entrolab.reports.escaping import printable
from entrolab.runtime.machine import available_cores

from .configs import make_importable
from .messages import say

_kept: dict[str, tuple[Hashable, Any]] = {}
"""The corpus and the model of this process's last job, for the next one."""


@dataclass(frozen=True)
class Workers:
    n_jobs: int
    threads: int | None
    are_parallel: bool
    own_folder: Path | None


@dataclass(frozen=True)
class Outcome:
    path: Path
    record: Record

    @property
    def failed(self) -> bool:
        return bool(self.record["status"] == "failed")


def release() -> None:
    _kept.clear()


def run_job(results_dir: Path, workers: Workers, config: DictConfig) -> Outcome:
    """Never raises: Hydra would stay silent until the sweep's end, and report one failure only."""
    make_importable(workers.own_folder)
    hydra = HydraConfig.get()
    started = time.perf_counter()
    settings: Any = OmegaConf.to_container(config)
    context = Context(workers.threads or available_cores(), not workers.are_parallel, kept=_kept)
    failure = _failure(results_dir, settings, hydra.runtime.choices)
    try:
        outcome, was_stored = _attempt(results_dir, config, context)
        failure.path.unlink(missing_ok=True)
        result = "skipped, as its record exists" if was_stored else "done"
    except Exception as error:
        # A lone job's table follows at once, and says why.
        outcome, result = failure, f"failed: {_explain(error)}" if workers.n_jobs > 1 else "failed"
        failure.record.update(error=_explain(error), seconds=time.perf_counter() - started)
        if not isinstance(error, EntrolabError):
            failure.record["traceback"] = [*map(printable, _traceback().splitlines())]
        if os.environ.get("HYDRA_FULL_ERROR") == "1":
            print(_traceback(), file=sys.stderr)
    if outcome.failed:
        release()
        gc.collect()  # The traceback's frames may have held a model.
        with suppress(OSError):  # A full disk must not end the sweep.
            write_record(failure.path, failure.record)
    elif not was_stored:
        result += f" in {time.perf_counter() - started:.1f} s"
    label = f"{outcome.record['corpus']}, {outcome.record['inputs']['estimator']}"
    say(f"[{hydra.job.num + 1}/{workers.n_jobs}] {label}: {result}")
    return outcome


def _attempt(results_dir: Path, config: DictConfig, context: Context) -> tuple[Outcome, bool]:
    settings: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    estimator = build("estimator", settings["estimator"])
    family = settings["estimator"]["_target_"]
    if _kept.get("family") != (family, None):  # Another family has no use for the last model.
        for slot in _kept.keys() - {"corpus"}:
            del _kept[slot]
        _kept["family"] = family, None
    described = settings["corpus"], settings["alphabet"]["name"]
    corpus = context.keep("corpus", repr(described), lambda: build_corpus(*described))
    job = Job.plan(corpus, estimator)
    record, was_stored = job.complete(results_dir, config.force, context)
    return Outcome(job.path(results_dir), record), was_stored


def _traceback() -> str:
    return without_credentials(traceback.format_exc())


def _explain(error: Exception) -> str:
    if isinstance(error, EntrolabError):
        return printable(str(error))
    if isinstance(error, OSError) and error.strerror:
        return printable(f"{error.strerror}{f': {error.filename}' if error.filename else ''}.")
    if isinstance(error, MemoryError):
        return "The machine ran out of memory."
    return printable(f"{type(error).__name__}: {first_line(error)}")


def _failure(results_dir: Path, config: dict[str, Any], choices: Any) -> Outcome:
    """The record to keep if this job fails. It has no text yet, so its key is its config."""
    estimator, corpus = config["estimator"], config["corpus"]
    ignored = {"_target_"}
    with suppress(Exception):  # Then success with a smaller batch, say, removes the failure.
        ignored |= unrecorded_settings(resolve_target("estimator", estimator))
    settings = {key: value for key, value in estimator.items() if key not in ignored}
    file = next(filter(None, map(corpus.get, ("path", "test", "valid", "train"))), "")
    file = without_credentials(str(file))
    name = printable(str(corpus.get("name") or Path(file).name or choices["corpus"]))
    labels = [name, str(config["alphabet"]["name"]), choices["estimator"]]
    shown = {k: str(v) for k, v in settings.items() if k in ("model", "unit") and v}
    shown = {key: printable(without_credentials(value)) for key, value in shown.items()}
    signature = digest(ascii([corpus, settings]))
    record = {
        "schema_version": SCHEMA_VERSION,
        "status": "failed",
        "signature": signature,
        "corpus": name,
        "split": printable(str(estimator.get("split", ""))),
        "inputs": {"alphabet": labels[1], "estimator": labels[2], "settings": shown},
    }
    return Outcome(record_path(results_dir, [*labels, "failed"], signature), record)
