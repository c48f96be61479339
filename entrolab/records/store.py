"""The results folder: records, the tables beside them, checkpoints and saved models.

    <corpus>-<alphabet>-<estimator>-<file key>.record.json          a job's record
    <corpus>-<alphabet>-<estimator>-<file key>.documents.parquet    its totals by document
    <corpus>-<alphabet>-<estimator>-<signature>.spans.parquet       its spans, if they are dear
    <corpus>-<alphabet>-<estimator>-<signature>.partial.npy         its checkpoint, while it runs
    models/                                                         the models that jobs trained

The scored text is never stored, so the results on a licensed corpus can be shared.
"""

import os
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from entrolab.errors import EntrolabError
from entrolab.records.migration import Format1, migrate
from entrolab.records.schema import FORMAT_VERSION, Record
from entrolab.runtime.atomic import write_atomically
from entrolab.runtime.checkpoints import Checkpoint
from entrolab.runtime.digests import file_stem

SUFFIX = ".record.json"
CLOCK_TICK_SECONDS = 0.02  # A file's time comes from a coarser clock.


class NewerFormatError(EntrolabError):
    """A record was written by a later release. It is never overwritten."""


class Stored(NamedTuple):
    record: Record
    path: Path | None = None


class _Version(msgspec.Struct):
    schema_version: int


_DECODE_VERSION = msgspec.json.Decoder(_Version).decode
_DECODE_FORMAT_1 = msgspec.json.Decoder(Format1).decode
_DECODE = msgspec.json.Decoder(Record).decode


def validated(record: Record) -> Record:
    """Return the record just as it would be read back from its file."""
    return _DECODE(msgspec.json.encode(record))


def read_record(path: Path) -> Record:
    try:
        content = path.read_bytes()
        version = _DECODE_VERSION(content).schema_version
        if version <= FORMAT_VERSION:
            return migrate(_DECODE_FORMAT_1(content)) if version == 1 else _DECODE(content)
    except OSError as error:
        raise EntrolabError(f"Cannot read the record {path}: {error.strerror}.") from None
    except (msgspec.MsgspecError, LookupError, TypeError, ValueError, RecursionError):
        raise EntrolabError(
            f"The record {path} is damaged. Run its job again, or delete it."
        ) from None
    raise NewerFormatError(
        f"The record {path} is from a newer entrolab. Upgrade to read it; it is left as it is."
    )


@lru_cache(maxsize=1 << 16)
def _read_header(path: str, _inode: int) -> Record | None:
    """A sweep looks at its neighbours again for each job. A rewritten file has another inode."""
    with suppress(EntrolabError):
        return msgspec.structs.replace(read_record(Path(path)), estimates=[], text=None)
    return None


@dataclass(frozen=True)
class Store:
    folder: Path

    @classmethod
    def at(cls, folder: str | os.PathLike[str]) -> "Store":
        return cls(Path(folder).expanduser().absolute())

    @property
    def models_dir(self) -> Path:
        return self.folder / "models"

    def path(self, record: Record, suffix: str = SUFFIX) -> Path:
        failed = "failed-" if record.status == "failed" else ""
        return self._file(record, failed + record.file_key[:16], suffix)

    def shared_path(self, record: Record, suffix: str) -> Path:
        """Return the path of a file that all the records with this one's signature share."""
        return self._file(record, record.signature[:16], suffix)

    def _file(self, record: Record, key: str, suffix: str) -> Path:
        shard = f"-{record.shard.number}of{record.shard.total}" if record.shard else ""
        return self.folder / f"{_stem(record)}-{key}{shard}{suffix}"

    def checkpoint(self, record: Record) -> Checkpoint:
        return Checkpoint(self.shared_path(record, ".partial.npy"))

    def load(self) -> list[Stored]:
        """Return the records here and in subfolders, in the order of their launch.

        One that cannot be read is named in a warning.
        """
        if not self.folder.is_dir():
            raise EntrolabError(f"There is no results folder at {self.folder}.")
        found = {}
        for path in sorted(self.folder.rglob(f"*{SUFFIX}"), key=str):
            try:
                found[path] = read_record(path)
            except EntrolabError as error:
                warnings.warn(str(error), stacklevel=3)
        # A format 1 record gives way to its copy, or is superseded if its number has changed.
        for path, record in [pair for pair in found.items() if pair[1].replaces]:
            old = found.pop(old_path := path.parent / (record.replaces or ""), None)
            if old and (record.inputs.is_binary or record.inputs.revision != old.inputs.revision):
                found[old_path] = msgspec.structs.replace(old, status="superseded")
        stored = [Stored(record, path) for path, record in found.items()]
        return sorted(stored, key=lambda one: (one.record.launched, one.record.position))

    def read_intact(self, path: Path) -> Record | None:
        """Return a record, unless it or a file that its job wrote is missing or damaged."""
        try:
            record = read_record(path)
        except NewerFormatError:
            raise
        except EntrolabError:
            return None
        files = (file for result in record.estimates for file in result.files)
        return record if all((self.folder / file).exists() for file in files) else None

    def headers(self, prefix: str) -> Iterator[tuple[Record, Path]]:
        """Yield the records whose file names start so, without their measurements."""
        for entry in list(os.scandir(self.folder)) if self.folder.is_dir() else ():
            is_wanted = entry.name.startswith(prefix) and entry.name.endswith(SUFFIX)
            if is_wanted and (header := _read_header(entry.path, entry.inode())):
                yield header, Path(entry.path)

    def written_since(self, moment: float) -> tuple[int, bool]:
        """Return how many jobs have saved their record since then, and whether one is part-way."""
        names = [
            entry.name
            for entry in (os.scandir(self.folder) if self.folder.is_dir() else ())
            if not entry.name.startswith(".")
            and entry.stat().st_mtime >= moment - CLOCK_TICK_SECONDS
        ]
        n_finished = sum(name.endswith(SUFFIX) and "-failed-" not in name for name in names)
        is_training = any(self.models_dir.glob("*/progress.part"))
        return n_finished, is_training or any(".partial." in name for name in names)

    def neighbours(self, record: Record) -> Iterator[tuple[Record, Path]]:
        """Yield the headers of the finished jobs with this corpus name, alphabet and estimator."""
        for header, path in self.headers(f"{_stem(record)}-"):
            if header.status != "failed" and header.corpus == record.corpus:
                yield header, path

    def save(self, record: Record) -> Stored:
        """Write the record, and mark those that the same job wrote from other inputs."""
        path = self.path(record)
        self.read_intact(path)  # This refuses a newer format.
        _write(path, record)
        for other, other_path in self.neighbours(record) if record.job_key else ():
            is_outdated = other.job_key == record.job_key and other.signature != record.signature
            if is_outdated and (old := read_record(other_path)).status == "ok":
                _write(other_path, msgspec.structs.replace(old, status="superseded"))
        return Stored(record, path)

    def with_other_shards(self, stored: Stored) -> list[Stored]:
        """Return the record, or for a shard all those of its job that are here."""
        if (shard := stored.record.shard) is None:
            return [stored]
        paths = (
            path
            for other, path in self.neighbours(stored.record)
            if other.file_key == stored.record.file_key
            and other.shard is not None
            and other.shard.total == shard.total
        )
        return [Stored(read_record(path), path) for path in paths]


def _stem(record: Record) -> str:
    return file_stem([record.corpus, record.inputs.alphabet, record.inputs.estimator])


def _write(path: Path, record: Record) -> None:
    with write_atomically(path) as file:
        file.write(msgspec.json.encode(record) + b"\n")
