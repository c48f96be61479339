"""A long job's partial scores, so that it can resume after it is killed."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from entrolab.arrays import Floats, Ints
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

    def save(self, scores: Floats, at_once: bool = False) -> None:
        """Call after each block, from any thread. A failure to save does not stop the job."""
        with self._lock:
            started = time.monotonic()
            if self.path is not None and (at_once or started >= self._due):
                with suppress(OSError), write_atomically(self.path) as file:
                    np.save(file, scores.copy())
                self._due = started + WORK_PER_SAVE * (time.monotonic() - started)

    def save_state(self, arrays: Sequence[Ints]) -> None:
        """Save a model's arrays instead of scores."""
        if self.path is not None:
            with suppress(OSError), write_atomically(self.path) as file:
                file.writelines(array.data for array in arrays)

    def restore_state(self, arrays: Sequence[Ints]) -> None:
        """Fill the arrays with those that were saved, if there are any."""
        if (
            self.path
            and self.path.exists()
            and self.path.stat().st_size == sum(a.nbytes for a in arrays)
        ):
            with self.path.open("rb") as file:
                for array in arrays:
                    file.readinto(array.data)

    def part(self, number: int) -> "Checkpoint":
        """Return the checkpoint of one of a job's several passes."""
        return Checkpoint(self.path and self.path.with_name(f"{self.path.name}.{number}"))

    def discard(self) -> None:
        if self.path is not None:
            for part in self.path.parent.glob(f"{self.path.name}.*"):
                part.unlink(missing_ok=True)
            self.path.unlink(missing_ok=True)
