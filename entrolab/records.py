"""Records on disk: one JSON file a job. docs/results.md describes the format."""

import hashlib
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson

from entrolab.errors import EntrolabError
from entrolab.runtime.atomic import write_atomically

SCHEMA_VERSION = 1
SUFFIX = ".record.json"

DAMAGE = (ArithmeticError, AttributeError, KeyError, TypeError, ValueError)
"""What reading a field of a damaged record may raise."""

Record = dict[str, Any]

UNSAVED: dict[str, Record] = {}
"""By signature, those made in this process with no folder, so that `compare` can find them."""


def to_json(value: Any, option: int = 0) -> bytes:
    return orjson.dumps(value, default=os.fspath, option=orjson.OPT_SERIALIZE_NUMPY | option)


def digest(value: Any) -> str:
    return hashlib.sha256(to_json(value, orjson.OPT_SORT_KEYS)).hexdigest()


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


def file_stem(labels: Iterable[object]) -> str:
    """A name that is safe on any file system, whatever a user has called a corpus."""
    return "-".join(re.sub(r"[^A-Za-z0-9_]+", "_", str(label))[:40] for label in labels)


def record_path(folder: Path, labels: list[str], signature: str) -> Path:
    """The labels count too: the same text under two names gets a record under each."""
    return folder / f"{file_stem([*labels, digest([labels, signature])[:16]])}{SUFFIX}"


def write_record(path: Path, record: Record) -> None:
    with write_atomically(path) as file:
        file.write(to_json(record, orjson.OPT_APPEND_NEWLINE))


def read_record(path: Path) -> Record:
    try:
        record = orjson.loads(path.read_bytes())
        version = int(record["schema_version"])
    except OSError as error:
        raise EntrolabError(f"Cannot read the record {path}: {error.strerror}.") from None
    except DAMAGE:
        raise damaged(path) from None
    if version > SCHEMA_VERSION:
        raise EntrolabError(f"The record {path} is from a newer entrolab. Upgrade to read it.")
    return record


def damaged(path: Path) -> EntrolabError:
    return EntrolabError(f"The record {path} is damaged. Run its job again, or delete it.")
