"""From a path to streams of bytes: folders, patterns, compressed files and archives.

Nothing is unpacked to disk, so an archive has no say in where anything is written.
"""

import bz2
import glob
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import zstandard

from entrolab.errors import EntrolabError, first_line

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


def find_files(path: Path) -> list[Path]:
    """A file, those under a folder, or those that a pattern matches; in order of name."""
    if path.is_dir():
        found = [file for file in path.rglob("*") if not _is_hidden(file.relative_to(path))]
    elif not path.exists() and glob.has_magic(str(path)):
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    else:
        return [path]
    if files := sorted(file for file in found if file.is_file()):
        return files
    raise EntrolabError(f"There are no files at {path}.")


def members(path: Path) -> Iterator[Member]:
    """The file itself, or the files in it if it is an archive."""
    spent = 0

    def spend(n_bytes: int) -> None:
        nonlocal spent
        if (spent := spent + n_bytes) > limit and path.is_file():  # A pipe has no size.
            raise EntrolabError(
                f"{path} unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
                "If it really is text, unpack it first."
            )

    with _reading(str(path)), path.open("rb") as file:
        limit = max(ALWAYS_UNPACKED_BYTES, MAX_EXPANSION * path.stat().st_size)
        for member in _opened(_unpacked(Member(str(path), PurePath(path.name), file))):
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


def pieces(member: Member, encoding: str | None) -> Iterator[bytes]:
    """The file as UTF-8 with plain line feeds, or with no encoding as it is."""
    if encoding is None:
        yield from iter(partial(member.stream.read, PIECE_SIZE), b"")
        return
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
