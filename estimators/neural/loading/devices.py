"""Which device a model runs on, and how much room it has there."""

import itertools
import os
import platform
from contextlib import suppress
from functools import cache

import torch
from filelock import BaseFileLock, FileLock, Timeout
from platformdirs import user_cache_path

from entrolab.errors import EntrolabError, first_line


def choose_device(name: str | None) -> torch.device:
    if name is None:
        has_mps = torch.backends.mps.is_available()
        name = "cuda" if torch.cuda.is_available() else "mps" if has_mps else "cpu"
    if name == "cuda" and torch.cuda.device_count() > 1 and torch.cuda.current_device() == 0:
        name = f"cuda:{_worker_number(os.getpid())[0] % torch.cuda.device_count()}"
    try:
        return torch.zeros(1, device=str(name)).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = first_line(error).partition(". ")[0]
        raise EntrolabError(f"estimator.device={name} cannot be used here: {reason}.") from None


@cache
def _worker_number(_process: int) -> tuple[int, BaseFileLock]:
    """Return the lowest number that no living process holds, and the lock that reserves it."""
    folder = user_cache_path("entrolab", ensure_exists=True) / "workers"
    for number in itertools.count():
        lock = FileLock(folder / f"{platform.node()}-{number}.lock", thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
    return number, lock


def free_bytes(device: torch.device) -> int | None:
    """Return the device's free memory, or None where it shares the machine's."""
    if device.type != "cuda":
        return None
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached
