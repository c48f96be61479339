"""A long job's partial scores, so that it can resume after it is killed."""

import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from entrolab.arrays import Floats
from entrolab.runtime.atomic import write_atomically

WORK_PER_SAVE = 50  # A save is put off until 50 times as long as the last one took has passed.


class Checkpoint:
    """One array of scores, NaN where unfinished. With no path, nothing is kept."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._due = 0.0

    def resume(self, shape: tuple[int, ...]) -> Floats:
        if self.path is not None:
            with suppress(OSError, ValueError, EOFError):
                scores = np.load(self.path, allow_pickle=False)
                if scores.shape == shape and scores.dtype == np.float64:
                    return scores
        return np.full(shape, np.nan)

    def save(self, scores: Floats) -> None:
        """Call after each block, from any thread. A failure to save does not stop the job."""
        with self._lock:
            if self.path is not None and (started := time.monotonic()) >= self._due:
                with suppress(OSError), write_atomically(self.path) as file:
                    np.save(file, scores.copy())
                self._due = started + WORK_PER_SAVE * (time.monotonic() - started)

    def discard(self) -> None:
        if self.path is not None:
            self.path.unlink(missing_ok=True)
