"""What this process may use of the machine."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from entrolab.errors import EntrolabError

ALWAYS_FITS_BYTES = 1 << 26


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _linux_limits() -> Iterator[int]:
    """Those of `ulimit -v`, and of the control groups that containers and Slurm use."""
    import resource

    import psutil

    used = psutil.Process().memory_info()
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        yield limit - used.vms
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, name = line.split(":", 2)
            file = "memory.limit_in_bytes" if controller else "memory.max"
            for group in (Path(name), *Path(name).parents):
                with suppress(OSError, ValueError):  # There is none, or it says "max".
                    yield (
                        int(Path(f"/sys/fs/cgroup/{controller}{group}", file).read_text())
                        - used.rss
                    )


def available_memory() -> int:
    import psutil

    limits = _linux_limits() if sys.platform == "linux" else ()
    return max(0, min([psutil.virtual_memory().available, *limits]))


def require_memory(n_bytes: float, work: str, way_out: str, available: int | None = None) -> None:
    if n_bytes > ALWAYS_FITS_BYTES:
        available = available_memory() if available is None else available
        if n_bytes > available:
            raise EntrolabError(
                f"{work} needs about {n_bytes / 1e9:.1f} GB of memory, "
                f"and {available / 1e9:.1f} GB is free. {way_out}"
            )
