"""Downloads: to a temporary name, verified, then renamed."""

import hashlib
import http.client
import urllib.request
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from filelock import FileLock

from entrolab.corpora.readers.opening import members
from entrolab.errors import EntrolabError, first_line
from entrolab.records import file_digest
from entrolab.runtime.atomic import write_atomically
from entrolab.runtime.progress import progress_bar

TIMEOUT_SECONDS = 60
_FAILURES = (OSError, ValueError, http.client.HTTPException)


def obtain(folder: Path, file: Mapping[str, str], archive: Mapping[str, str] | None) -> bytes:
    """The verified bytes of one file of a named corpus, downloaded if need be."""
    source = file if "url" in file or archive is None else archive
    url = source["url"]
    path = folder / file["path"]
    download = path if source is file else folder / PurePosixPath(urlsplit(url).path).name
    try:
        if not download.exists():
            download.parent.mkdir(parents=True, exist_ok=True)
            # Jobs that start together wait for one download instead of each making their own.
            with FileLock(download.with_name(f".{download.name}.lock")):
                if not download.exists():
                    _download(url, download, source)
        if source is file:
            return path.read_bytes()
        return _unpack(download, source, file, path)
    except _FAILURES as error:
        raise EntrolabError(
            f"Could not get {file['path']} from {url}: {first_line(error)}. "
            f"Put {download.name} at {download} yourself, or point ENTROLAB_DATA at a folder "
            f"that holds {file['path'] if 'sha256' in file else download.name}."
        ) from None


def _verify(sha256: str, size: int, expected: Mapping[str, str]) -> None:
    if sha256 != expected.get("sha256", sha256):
        raise ValueError(f"its SHA-256 is {sha256}, not {expected['sha256']}")
    if size != int(expected.get("size", size)):
        raise ValueError(f"it has {size} bytes, not {expected['size']}")


def _download(url: str, path: Path, expected: Mapping[str, str]) -> None:
    request = urllib.request.Request(url, headers={"User-Agent": "entrolab"})
    with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        size = response.length
        digest = hashlib.sha256()
        with write_atomically(path) as file, progress_bar(path.name, size) as advance:
            while piece := response.read(1 << 18):
                digest.update(piece)
                advance(file.write(piece))
            if size is not None and file.tell() < size:
                raise ValueError(f"the download was cut off after {file.tell()} of {size} bytes")
            _verify(digest.hexdigest(), file.tell(), expected)


def _unpack(
    archive: Path, expected: Mapping[str, str], file: Mapping[str, str], path: Path
) -> bytes:
    try:
        _verify(file_digest(archive), archive.stat().st_size, expected)
        found = {m.name: m.stream.read() for m in members(archive) if m.name.match(file["path"])}
        if not found:
            raise ValueError(f"it has no {file['path']}")
        data = b"".join(found[name] for name in sorted(found))
        _verify(hashlib.sha256(data).hexdigest(), len(data), file)
    except (ValueError, EntrolabError) as error:
        raise ValueError(f"{archive} is not right ({first_line(error)}), so delete it") from None
    if "sha256" in file:
        with write_atomically(path) as unpacked:
            unpacked.write(data)
    return data
