"""What a running estimator gets from its surroundings."""

import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from entrolab.errors import require_whole
from entrolab.runtime.checkpoints import Checkpoint
from entrolab.runtime.machine import available_cores
from entrolab.runtime.progress import Advance, progress_bar

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Context:
    threads: int = field(default_factory=available_cores)
    show_progress: bool = True
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    models_dir: Path = Path("results/runs/models")
    """Where a model that the job trains is saved."""
    kept: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)

    def with_threads(self, threads: int | None) -> "Context":
        """Return this context with an estimator's own `threads` setting if it has one."""
        if threads is None:
            return self
        require_whole("estimator.threads", threads, 1, 1024)
        return replace(self, threads=threads)

    def progress(self, description: str, total: float | None) -> AbstractContextManager[Advance]:
        return progress_bar(description, total, self.show_progress)

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Return `function` of each item, in order, computed on this job's threads."""
        tasks = list(items)
        if self.threads == 1 or len(tasks) < 2:
            return [function(task) for task in tasks]
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(function, tasks))

    def stoppably(self, work: Callable[[threading.Event], T], waits: bool = False) -> T:
        """Return what `work` returns, from a thread of its own, so that Ctrl-C is heard at once.

        Ctrl-C sets the event. With `waits` the work then gets the time to save its state. A new
        thread also gets a new OpenMP pool, where a forked process's old one would never answer.
        """
        stop, result = threading.Event(), Future[T]()

        def run() -> None:
            try:
                result.set_result(work(stop))
            except BaseException as error:
                result.set_exception(error)

        try:
            threading.Thread(target=run, daemon=True).start()
            return result.result()
        except KeyboardInterrupt:
            stop.set()
            if waits:
                result.exception()
            raise

    def keep(self, slot: str, key: Hashable, load: Callable[[], T]) -> T:
        """Load something once for consecutive jobs. A slot holds one thing at a time."""
        if slot not in self.kept or self.kept[slot][0] != key:
            self.kept.pop(slot, None)  # Free the old one before the new one needs the memory.
            self.kept[slot] = key, load()
        return self.kept[slot][1]
