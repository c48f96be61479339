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
from msgspec.structs import replace
from omegaconf import DictConfig, OmegaConf

from entrolab.corpora.loading import build, build_corpus
from entrolab.errors import EntrolabError, without_credentials
from entrolab.estimator import Context
from entrolab.jobs.completion import complete
from entrolab.jobs.failures import clear_failures, failed, failure_header
from entrolab.jobs.job import Job
from entrolab.records.store import Store, Stored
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
    launched: float


def release() -> None:
    _kept.clear()


def run_job(store: Store, workers: Workers, config: DictConfig) -> Stored:
    """Never raises: Hydra would stay silent until the sweep's end, and report one failure only."""
    make_importable(workers.own_folder)
    hydra, started = HydraConfig.get(), time.perf_counter()
    typed: Any = OmegaConf.to_container(config)
    with suppress(Exception):
        typed = OmegaConf.to_container(config, resolve=True)
    header = failure_header(typed, *(hydra.runtime.choices[g] for g in ("corpus", "estimator")))
    header = replace(header, launched=workers.launched, position=hydra.job.num)
    try:
        stored, was_stored = _attempt(store, config, workers, hydra.job.num)
        clear_failures(header, store)
        result = f"done in {time.perf_counter() - started:.1f} s"
        result = "skipped, as its record exists" if was_stored else result
    except Exception as error:
        stored = Stored(replace(failed(header, error), seconds=time.perf_counter() - started))
        if os.environ.get("HYDRA_FULL_ERROR") == "1":
            print(without_credentials(traceback.format_exc()), file=sys.stderr)
    if failure := stored.record.failure:
        release()
        gc.collect()  # The traceback's frames may have held a model.
        with suppress(OSError, EntrolabError):  # A full disk must not end the sweep.
            stored = store.save(stored.record)
        # A lone job's table follows at once, and says why.
        result = f"failed: {failure.message}" if workers.n_jobs > 1 else "failed"
    label = f"{stored.record.corpus}, {stored.record.inputs.estimator}"
    say(f"[{hydra.job.num + 1}/{workers.n_jobs}] {label}: {result}")
    return stored


def _attempt(
    store: Store, config: DictConfig, workers: Workers, number: int
) -> tuple[Stored, bool]:
    context = Context(workers.threads or available_cores(), not workers.are_parallel, kept=_kept)
    settings: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    estimator = build("estimator", settings["estimator"])
    family = settings["estimator"]["_target_"]
    if _kept.get("family") != (family, None):  # Another family has no use for the last model.
        for slot in _kept.keys() - {"corpus"}:
            del _kept[slot]
        _kept["family"] = family, None
    described = settings["corpus"], settings["alphabet"]["name"]
    corpus = context.keep("corpus", repr(described), lambda: build_corpus(*described))
    job = Job.plan(corpus, estimator, settings["labels"], workers.launched, number)
    return complete(job, store, context, config.force)
