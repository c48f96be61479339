"""Where and with what a record was made. None of it is in the signature."""

import platform
import subprocess
import sys
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path

import msgspec

from entrolab.runtime.machine import available_cores

LIBRARIES = ("numpy", "numba", "torch", "transformers", "tokenizers", "hydra")


class Provenance(msgspec.Struct, frozen=True):
    created: str
    entrolab: str
    commit: str | None
    python: str
    libraries: dict[str, str]
    hardware: str
    threads: int


@cache
def _commit() -> str | None:
    """The commit of a checkout, or of an install from a git address."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        origin = metadata.distribution("entrolab").read_text("direct_url.json") or "{}"
        return msgspec.json.decode(origin).get("vcs_info", {}).get("commit_id")
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        found = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    except OSError:
        return None
    return found.stdout.strip() or None


def provenance(threads: int) -> Provenance:
    loaded = [name for name in LIBRARIES if name in sys.modules]
    return Provenance(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        entrolab=metadata.version("entrolab"),
        commit=_commit(),
        python=platform.python_version(),
        libraries={name: str(sys.modules[name].__version__) for name in loaded},
        hardware=f"{platform.system()} {platform.machine()}, {available_cores()} cores",
        threads=threads,
    )
