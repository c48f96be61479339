"""SHA-256 digests of values and files, and file names made from users' text."""

import hashlib
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import msgspec

from entrolab.errors import EntrolabError


def digest(value: object) -> str:
    """Return the digest of the value's JSON, whatever the order of its dictionaries' keys."""
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()


@lru_cache(maxsize=4096)
def _file_digest(path: Path, *_changes: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_digest(path: Path) -> str:
    try:
        stat = path.stat()
        return _file_digest(path.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    except OSError as error:
        raise EntrolabError(f"Cannot read {path}: {error.strerror}.") from None


def file_stem(parts: Iterable[object]) -> str:
    """Return a name that is safe on any file system, whatever a user has called a corpus."""
    return "-".join(re.sub(r"[^A-Za-z0-9_]+", "_", str(part))[:40] for part in parts)
