"""Models and tokenizers by name or folder: what identifies one, and errors that say why not."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from entrolab.errors import EntrolabError, first_line
from entrolab.runtime.digests import file_digest

_MODEL_FILES = (".json", ".safetensors", ".txt", ".model", ".tiktoken", ".py")


class Loaded:
    """A model that a program already holds: alone, or in a pair with its tokenizer."""

    def __init__(self, given: Any) -> None:
        is_pair = isinstance(given, tuple | list) and len(given) == 2
        self.network: Any = given[0] if is_pair else given
        self.tokenizer: Any = given[1] if is_pair else None
        if not all(hasattr(self.network, name) for name in ("config", "state_dict")):
            raise EntrolabError(
                "estimator.model must be a name, a folder, a transformers model, or a pair "
                f"(model, tokenizer), not {given!r:.40}."
            )
        if self.tokenizer is None:
            if not self.network.name_or_path:
                raise EntrolabError("This model names no tokenizer. Give (model, tokenizer).")
            from transformers import AutoTokenizer

            with loading(self.network.name_or_path):
                self.tokenizer = AutoTokenizer.from_pretrained(self.network.name_or_path)

    def __str__(self) -> str:
        return f"{self.network.name_or_path or type(self.network).__name__} (in memory)"

    __fspath__ = __str__  # Which is how a record holds it.

    def fingerprint(self) -> str:
        """Return a fresh digest each time, since the program may have changed the model."""
        from .neural.loading.fingerprint import fingerprint

        rules = getattr(self.tokenizer, "backend_tokenizer", None)
        words = rules.to_str() if rules else str(sorted(self.tokenizer.get_vocab().items()))
        return fingerprint(self.network, words)


ModelName = str | os.PathLike[str] | Loaded


def model_name(given: Any) -> ModelName:
    if isinstance(given, str | os.PathLike):
        return given
    return Loaded(given)


@dataclass(frozen=True)
class Source:
    name: str
    fingerprint: str
    """The Hub's commit, or a digest of the folder's files or of the weights."""
    is_folder: bool
    loaded: Loaded | None = None

    @property
    def arguments(self) -> dict[str, Any]:
        """For `from_pretrained`, so that what is loaded is what was identified."""
        return {} if self.is_folder else {"revision": self.fingerprint}


def locate(model: ModelName, revision: str | None = None) -> Source:
    """A downloaded copy is preferred to the Hub's newest, so a sweep uses one commit throughout."""
    name = str(model)
    if isinstance(model, Loaded):
        return Source(name, model.fingerprint(), is_folder=False, loaded=model)
    folder = Path(name).expanduser()
    if folder.is_dir():
        files = sorted(f for f in folder.iterdir() if f.suffix in _MODEL_FILES and f.is_file())
        listing = "".join(f"{file.name} {file_digest(file)}\n" for file in files)
        return Source(str(folder), hashlib.sha256(listing.encode()).hexdigest(), is_folder=True)

    import huggingface_hub as hub

    revision = None if revision is None else str(revision)
    with loading(name):
        for filename in ("config.json", "tokenizer.json"):
            cached = hub.try_to_load_from_cache(name, filename, revision=revision)
            if isinstance(cached, str):
                return Source(name, Path(cached).parent.name, is_folder=False)
        try:
            found = _download(name, "config.json", revision)
        except hub.errors.RemoteEntryNotFoundError:  # A repository may hold only a tokenizer.
            found = _download(name, "tokenizer.json", revision)
    return Source(name, Path(found).parent.name, is_folder=False)


def _download(name: str, filename: str, revision: str | None) -> str:
    """Ask once first: with no network, the download itself would keep trying for half a minute."""
    import huggingface_hub as hub

    url = hub.hf_hub_url(name, filename, revision=revision)
    try:
        hub.get_hf_file_metadata(url, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
    except hub.errors.HfHubHTTPError:
        raise
    except Exception as error:
        raise hub.errors.LocalEntryNotFoundError(name) from error
    return str(hub.hf_hub_download(name, filename, revision=revision))


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Keep the libraries quiet while they load, and turn their failures into one message."""
    from huggingface_hub import errors

    silenced = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    except (EntrolabError, MemoryError):
        raise
    except Exception as error:  # A bad model file can raise almost anything.
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
        if isinstance(cause, errors.HFValidationError | errors.HfHubHTTPError):
            status = getattr(getattr(cause, "response", None), "status_code", "not a valid name")
            reason = (
                f"it is not a folder, and the Hugging Face Hub does not serve it ({status}). "
                "Check the name and revision; a gated or private model needs `hf auth login`."
            )
        elif isinstance(error, errors.LocalEntryNotFoundError):
            reason = "it has not been downloaded, and the Hugging Face Hub cannot be reached."
        elif "trust_remote_code" in str(error):
            reason = "it needs to run its own code. If you trust it, set trust_remote_code=true."
        else:
            reason = first_line(error)
        raise EntrolabError(f"Cannot load {name}: {reason}") from None
    finally:
        logging.disable(silenced)
