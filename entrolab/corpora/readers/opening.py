"""From a path to streams of bytes: folders, patterns, compressed files and archives.

Nothing is unpacked to disk, so an archive has no say in where anything is written.
"""

import bz2
import glob
import gzip
import hashlib
import io
import json
import lzma
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path, PurePath
from typing import Any, BinaryIO

import zstandard

from entrolab.errors import EntrolabError, first_line
from entrolab.runtime.machine import require_memory

DEFAULT_ENCODING = "utf-8-sig"
PIECE_SIZE = 1 << 20
MAX_EXPANSION = 100
"""Text packs to a third or a tenth. Far more is the mark of a file made to exhaust memory."""
ALWAYS_UNPACKED_BYTES = 1 << 28

DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


@dataclass(frozen=True)
class Member:
    """One file, open and unpacked. Read it before asking for the next."""

    label: str
    """How messages name it."""
    name: PurePath
    """Within its archive, if it has one, and without the suffix of its compression."""
    stream: Any


class _Zstd(io.RawIOBase):
    """zstandard's own reader takes a file that is cut off for a whole one."""

    def __init__(self, packed: Any) -> None:
        self.packed, self.ready = packed, io.BytesIO()
        self.frame: Any = None

    def readinto(self, buffer: Any) -> int:
        while not (n := self.ready.readinto(buffer)):
            frame = self.frame
            is_between = frame is None or frame.eof
            # A small piece at a time, since each byte may unpack to 32 KB.
            if not (data := (is_between and frame and frame.unused_data) or self.packed.read(2048)):
                if is_between:
                    break
                raise EOFError("it ends in the middle of the compressed data")
            if is_between:
                unpacker = zstandard.ZstdDecompressor(max_window_size=1 << 31)
                self.frame = frame = unpacker.decompressobj()
            self.ready = io.BytesIO(frame.decompress(data))
        return n


_UNPACKERS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".tgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _Zstd,
}


class _Metered(io.RawIOBase):
    """Counts what is read, and turns a failure to read into a message that names the file."""

    def __init__(self, member: Member, spend: Callable[[int], None]) -> None:
        self.member, self.spend, self.offset = member, spend, 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.offset

    def readinto(self, buffer: Any) -> int:
        with _reading(self.member.label):
            n = self.member.stream.readinto(buffer)
        self.offset += n
        self.spend(n)
        return n


@contextmanager
def _reading(label: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, zstandard.ZstdError, *DAMAGE) as error:
        reason = getattr(error, "strerror", None) or first_line(error)
        raise EntrolabError(f"Cannot read {label}: {reason}.") from None


def _is_hidden(name: PurePath) -> bool:
    return any(p != ".." and (p.startswith(".") or p == "__MACOSX") for p in name.parts)


@dataclass(frozen=True)
class Location:
    """A path as it was typed, and the folder that the program was in at the time."""

    typed: Path
    base: Path = field(default_factory=Path.cwd)

    @classmethod
    def of(cls, path: object) -> "Location":
        return cls(Path(str(path)).expanduser())

    def __str__(self) -> str:
        return "standard input" if self.is_standard_input else str(self.typed)

    @property
    def path(self) -> Path:
        return self.base / self.typed

    @property
    def is_standard_input(self) -> bool:
        return str(self.typed) in ("-", "/dev/stdin")

    @property
    def is_pipe(self) -> bool:
        return self.is_standard_input or self.path.is_fifo()

    @property
    def size(self) -> int:
        return self.path.stat().st_size if not self.is_pipe and self.path.is_file() else 0

    @property
    def sha256(self) -> str:
        with _reading(str(self)), self.open() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]

    def files(self) -> list["Location"]:
        """Return the file, those under the folder, or those that the pattern matches, by name."""
        if self.path.is_dir():
            inner = (file.relative_to(self.path) for file in self.path.rglob("*"))
            found = [self.typed / name for name in inner if not _is_hidden(name)]
        elif not self.path.exists() and glob.has_magic(pattern := str(self.typed)):
            found = [*map(Path, glob.glob(pattern, root_dir=self.base, recursive=True))]  # noqa: PTH207
        else:
            return [self]
        if files := sorted(file for file in found if (self.base / file).is_file()):
            return [replace(self, typed=file) for file in files]
        raise EntrolabError(f"There are no files at {self}.")

    def open(self) -> BinaryIO:
        if not self.is_pipe:
            return self.path.open("rb")
        return io.BytesIO(_piped(sys.stdin.buffer if self.is_standard_input else self.path))


@lru_cache(maxsize=4)
def _piped(pipe: Any) -> bytes:
    """A pipe can be read only once, and several jobs may want its text."""
    content = io.BytesIO()
    with pipe.open("rb") if isinstance(pipe, Path) else nullcontext(pipe) as stream:
        while piece := stream.read(1 << 26):
            require_memory(
                3 * (content.tell() + len(piece)), "Reading a pipe", "Send a part of it."
            )
            content.write(piece)
    return content.getvalue()


def members(path: Location) -> Iterator[Member]:
    """Yield the file itself, or the files in it if it is an archive."""
    spent = 0

    def spend(n_bytes: int) -> None:
        nonlocal spent
        if (spent := spent + n_bytes) > limit and path.size:  # A pipe has no size.
            raise EntrolabError(
                f"{path} unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
                "If it really is text, unpack it first."
            )

    with _reading(str(path)), path.open() as file:
        limit = max(ALWAYS_UNPACKED_BYTES, MAX_EXPANSION * path.size)
        for member in _opened(_unpacked(Member(str(path), PurePath(path.typed.name), file))):
            yield replace(member, stream=io.BufferedReader(_Metered(member, spend), 1 << 16))


def _unpacked(member: Member) -> Member:
    if (suffix := member.name.suffix.lower()) not in _UNPACKERS:
        return member
    name = member.name.with_suffix(".tar" if suffix == ".tgz" else "")
    return Member(member.label, name, _UNPACKERS[suffix](member.stream))


def _opened(outer: Member) -> Iterator[Member]:
    def inner(name: str, stream: Any) -> Member:
        return _unpacked(Member(f"{name} in {outer.label}", PurePath(name), stream))

    suffix = outer.name.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(outer.stream) as archive:
            for entry in sorted(archive.infolist(), key=lambda entry: PurePath(entry.filename)):
                if not entry.is_dir() and not _is_hidden(PurePath(entry.filename)):
                    yield inner(entry.filename, archive.open(entry))
    elif suffix == ".tar":
        with tarfile.open(fileobj=outer.stream, mode="r|") as tape:
            for item in tape:
                if item.isfile() and not _is_hidden(PurePath(item.name)):
                    yield inner(item.name, tape.extractfile(item))
    else:
        yield outer


def marked_encoding(member: Member) -> str | None:
    """Return UTF-16 or UTF-32 if the file starts with its byte-order mark."""
    found = json.detect_encoding(member.stream.peek(4)[:4])
    return found if found in ("utf-16", "utf-32") else None


def pieces(member: Member, encoding: str | None) -> Iterator[bytes]:
    """Yield the file as UTF-8 with plain line feeds, or with no encoding as it is."""
    if encoding is None:
        yield from iter(partial(member.stream.read, PIECE_SIZE), b"")
        return
    if encoding == DEFAULT_ENCODING and (marked := marked_encoding(member)):
        encoding = marked
    try:
        file = io.TextIOWrapper(member.stream, encoding=str(encoding))
    except LookupError:
        raise EntrolabError(f"corpus.encoding={encoding} is not a text encoding.") from None

    def refusal(problem: str) -> EntrolabError:
        return EntrolabError(
            f"{member.label} is not {encoding} text: {problem}. Set corpus.encoding (such as "
            "cp1252 or utf-16), or corpus.encoding=null to take the bytes as they are."
        )

    try:
        for number, text in enumerate(iter(partial(file.read, 1 << 16), "")):
            # UTF-16 with no byte-order mark passes for UTF-8, as does much binary data.
            if not number and 4 * text.count("\0") > len(text):
                raise refusal(f"it is full of NUL bytes, from offset {text.index(chr(0))}")
            yield text.encode()
    except UnicodeDecodeError as error:
        offset = member.stream.tell() - len(error.object) + error.start
        raise refusal(f"byte {error.object[error.start]:#04x} at offset {offset}") from None
    except UnicodeError as error:
        raise refusal(first_line(error)) from None
