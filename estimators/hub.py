"""Models and tokenizers by name, folder or file: what identifies one, and how it is fetched."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar

from entrolab.errors import EntrolabError, first_line
from entrolab.runtime.digests import digest, file_digest

T = TypeVar("T")

ADAPTER_CONFIG = "adapter_config.json"
RETRY_SECONDS = (2, 8, 30, 60, 120, 120)  # The Hub counts requests over five minutes.
_MODEL_FILES = (".json", ".safetensors", ".txt", ".model", ".tiktoken", ".py")


@dataclass(frozen=True)
class Source:
    name: str
    fingerprint: str
    """The Hub's commit or a digest of the files, and for an adapter of its base's as well."""
    path: Path
    """The folder or file, or the place in the Hub's cache."""
    commit: str | None = None
    base: "Source | None" = None
    """The model that an adapter was trained on."""

    @property
    def is_gguf(self) -> bool:
        return self.path.suffix == ".gguf" and self.path.is_file()

    @property
    def n_weight_bytes(self) -> int:
        files = [self.path] if self.is_gguf else self.path.glob("*.safetensors")
        return sum(file.stat().st_size for file in files)

    def read(
        self, from_pretrained: Callable[..., T], may_be_cached: bool = True, **options: Any
    ) -> T:
        """Return what was identified. The Hub is asked only for what the cache lacks."""
        if self.is_gguf:
            from .neural.fast_paths.gguf_reading import reading_once

            with reading_once():
                return from_pretrained(str(self.path.parent), gguf_file=self.path.name, **options)
        if self.commit is None:
            return from_pretrained(self.name, **options)
        if may_be_cached:
            with suppress(OSError, ValueError, EntrolabError):
                return from_pretrained(
                    self.name, revision=self.commit, local_files_only=True, **options
                )
        return _retrying(lambda: from_pretrained(self.name, revision=self.commit, **options))

    def file(self, filename: str) -> Path:
        """Return the path of one of its files, fetched if it is on the Hub."""
        return (
            self.path / filename
            if self.commit is None
            else _fetch(self.name, [filename], self.commit)
        )

    def has_looked_for(self, filename: str) -> bool:
        """Return whether the cache holds this file, or knows that the Hub does not."""
        from huggingface_hub import try_to_load_from_cache

        if self.commit is None or self.is_gguf:
            return True
        return try_to_load_from_cache(self.name, filename, revision=self.commit) is not None


def locate(model: str | os.PathLike[str], revision: str | None = None) -> Source:
    """A downloaded copy is preferred to the Hub's newest, so a sweep uses one commit throughout."""
    name, revision = str(model), None if revision is None else str(revision)
    path = Path(name).expanduser()
    with loading(name):
        if path.is_file():
            return Source(str(path), file_digest(path), path)
        if path.is_dir():
            files = sorted(f for f in path.iterdir() if f.suffix in _MODEL_FILES and f.is_file())
            listing = "".join(f"{file.name} {file_digest(file)}\n" for file in files)
            return _with_base(Source(str(path), hashlib.sha256(listing.encode()).hexdigest(), path))
        if name.endswith(".gguf") and name.count("/") >= 2 and not path.parent.exists():
            owner, repository, filename = name.split("/", 2)
            file = _fetch(f"{owner}/{repository}", [filename], revision)
            commit = file.parents[filename.count("/")].name
            return Source(name, commit, file, commit)
        if name.endswith(".gguf"):
            raise EntrolabError(f"Cannot load {name}: there is no such file.")
        snapshot = _fetch(name, ["config.json", ADAPTER_CONFIG, "tokenizer.json"], revision).parent
        return _with_base(Source(name, snapshot.name, snapshot, snapshot.name))


def _with_base(source: Source) -> Source:
    config = source.path / ADAPTER_CONFIG
    if not config.exists() or any(source.path.glob("model*.safetensors")):
        return source
    settings = json.loads(config.read_bytes())
    if not (name := settings.get("base_model_name_or_path")) or Path(name) == source.path:
        raise EntrolabError(f"{config} needs the base model's name in base_model_name_or_path.")
    try:
        base = locate(name, settings.get("revision"))
    except EntrolabError as error:
        raise EntrolabError(f"{source.name} is an adapter of {name}. {error}") from None
    return replace(source, fingerprint=digest([source.fingerprint, base.fingerprint]), base=base)


def _fetch(repository: str, filenames: list[str], revision: str | None) -> Path:
    """Return the first of these files that the cache holds, or else that the Hub does."""
    import huggingface_hub as hub

    for filename in filenames:
        cached = hub.try_to_load_from_cache(repository, filename, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
    for filename in filenames:
        with suppress(hub.errors.RemoteEntryNotFoundError):
            return _retrying(partial(_download, repository, filename, revision))
    remedy = " Name a GGUF file there as owner/repository/file.gguf." * (len(filenames) > 1)
    raise EntrolabError(f"{repository} on the Hugging Face Hub has no {filenames[0]}.{remedy}")


def _download(repository: str, filename: str, revision: str | None) -> Path:
    """Ask once first: with no network, the download itself would keep trying for half a minute."""
    import huggingface_hub as hub

    url = hub.hf_hub_url(repository, filename, revision=revision)
    try:
        hub.get_hf_file_metadata(url, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
    except hub.errors.HfHubHTTPError:
        raise
    except Exception as error:
        raise hub.errors.LocalEntryNotFoundError(repository) from error
    return Path(hub.hf_hub_download(repository, filename, revision=revision))


def _status(error: BaseException | None) -> int | None:
    """Return the HTTP status that lies behind an error, however a library has wrapped it."""
    if error is None:
        return None
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status or _status(error.__cause__)


def _retrying(call: Callable[[], T]) -> T:
    for seconds in RETRY_SECONDS:
        try:
            return call()
        except Exception as error:
            if _status(error) != HTTPStatus.TOO_MANY_REQUESTS:
                raise
        time.sleep(seconds)
    return call()


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Keep the libraries quiet while they load, and turn their failures into one message."""
    silenced = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    except (EntrolabError, MemoryError):
        raise
    except Exception as error:  # A bad model file can raise almost anything.
        raise EntrolabError(f"Cannot load {name}: {_reason(error)}") from None
    finally:
        logging.disable(silenced)


def _reason(error: Exception) -> str:
    from huggingface_hub import errors

    status = _status(error)
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return "the Hugging Face Hub is limiting requests. Try later, or after `hf auth login`."
    if status and status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return f"the Hugging Face Hub is failing ({status}). Try later."
    if status or isinstance(error, errors.HFValidationError):
        return (
            "it is not a folder, and the Hugging Face Hub does not serve it "
            f"({status or 'not a valid name'}). "
            "Check the name and revision; a gated or private model needs `hf auth login`."
        )
    if isinstance(error, errors.LocalEntryNotFoundError):
        return "it has not been downloaded, and the Hugging Face Hub cannot be reached."
    if "trust_remote_code" in str(error):
        return "it needs to run its own code. If you trust it, set trust_remote_code=true."
    return first_line(error)
