"""Downloads: to a temporary name, verified, then renamed."""

import hashlib
import sys
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import pooch
from filelock import FileLock

from entrolab.corpora.readers.opening import Location, members
from entrolab.errors import EntrolabError, first_line
from entrolab.runtime.atomic import write_atomically
from entrolab.runtime.digests import file_digest

TIMEOUT_SECONDS = 60


def obtain(folder: Path, file: Mapping[str, str], archive: Mapping[str, str] | None) -> bytes:
    """Return the verified bytes of one file of a named corpus, downloaded if need be."""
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
                    pooch.get_logger().disabled = True
                    fetch = pooch.HTTPDownloader(
                        sys.stderr.isatty(), 1 << 18, timeout=TIMEOUT_SECONDS
                    )
                    pooch.retrieve(
                        url, source.get("sha256"), download.name, download.parent, downloader=fetch
                    )
        if source is file:
            return path.read_bytes()
        return _unpack(download, source, file, path)
    except (OSError, ValueError) as error:
        raise EntrolabError(
            f"Could not get {file['path']} from {url}: {first_line(error)}. "
            f"Put {download.name} at {download} yourself, or point ENTROLAB_DATA at a folder "
            f"that holds {file['path'] if 'sha256' in file else download.name}."
        ) from None


def _verify(data_sha256: str, size: int, expected: Mapping[str, str]) -> None:
    if data_sha256 != expected.get("sha256", data_sha256):
        raise ValueError(f"its SHA-256 is {data_sha256}, not {expected['sha256']}")
    if size != int(expected.get("size", size)):
        raise ValueError(f"it has {size} bytes, not {expected['size']}")


def _unpack(
    archive: Path, expected: Mapping[str, str], file: Mapping[str, str], path: Path
) -> bytes:
    try:
        _verify(file_digest(archive), archive.stat().st_size, expected)
        found = {
            m.name: m.stream.read()
            for m in members(Location(archive))
            if m.name.match(file["path"])
        }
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
