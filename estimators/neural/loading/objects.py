"""Models and tokenizers that a program already holds, as settings. Cheap to import."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from entrolab.errors import EntrolabError

from ...hub import locate
from ...tokenizer_files import BYTES, byte_tokenizer, read_tokenizer


@dataclass(frozen=True, eq=False)
class LoadedTokenizer:
    tokenizer: Any

    def __post_init__(self) -> None:
        if not hasattr(self.tokenizer, "added_tokens_decoder"):
            raise EntrolabError(
                "A tokenizer is a name, a folder, a file, bytes or one of transformers' own, "
                f"not {self.tokenizer!r:.40}."
            )

    def __str__(self) -> str:
        return f"{self.tokenizer.name_or_path or type(self.tokenizer).__name__} (in memory)"

    @property
    def rules(self) -> str:
        backend = getattr(self.tokenizer, "backend_tokenizer", None)
        return backend.to_str() if backend else str(sorted(self.tokenizer.get_vocab().items()))

    def fingerprint(self) -> str:
        return hashlib.sha256(
            (self.rules + str(self.tokenizer.special_tokens_map)).encode()
        ).hexdigest()


@dataclass(frozen=True, eq=False)
class LoadedModel:
    network: Any
    """A transformers model, or any module or function from token ids to logits."""
    paired: LoadedTokenizer | None = None

    def __post_init__(self) -> None:
        if not callable(self.network):
            raise EntrolabError(
                "A model is a name, a folder, a GGUF file, a loaded model, a function from token "
                f"ids to logits, or a pair (model, tokenizer), not {self.network!r:.40}."
            )

    def __str__(self) -> str:
        own_name = getattr(self.network, "__name__", type(self.network).__name__)
        return f"{getattr(self.network, 'name_or_path', None) or own_name} (in memory)"

    @property
    def is_function(self) -> bool:
        return not all(hasattr(self.network, name) for name in ("config", "get_input_embeddings"))

    @property
    def dtype(self) -> str | None:
        weights = self.network.parameters() if hasattr(self.network, "parameters") else ()
        dtypes = (str(w.dtype).removeprefix("torch.") for w in weights if w.is_floating_point())
        return next(dtypes, None)

    @cached_property
    def tokenizer(self) -> LoadedTokenizer | None:
        """The one that it was given with, or else the one in the place that it came from."""
        name = getattr(self.network, "name_or_path", None)
        if self.paired or not name:
            return self.paired
        found = read_tokenizer(locate(name))
        return None if found is None else LoadedTokenizer(found)

    def fingerprint(self, with_tokenizer: bool = True) -> str:
        """Return a fresh digest each time, since the program may have changed the model."""
        from .fingerprint import fingerprint, function_fingerprint

        vocabulary = self.tokenizer.rules if with_tokenizer and self.tokenizer else ""
        return (function_fingerprint if self.is_function else fingerprint)(self.network, vocabulary)


Name = str | os.PathLike[str]


def as_model(given: Any) -> Name | LoadedModel:
    if isinstance(given, str | os.PathLike | LoadedModel):
        return given
    if isinstance(given, tuple | list) and len(given) == 2:
        network, tokenizer = given
        if isinstance(tokenizer, str | os.PathLike):
            tokenizer = (
                byte_tokenizer() if tokenizer == BYTES else read_tokenizer(locate(tokenizer))
            )
        return LoadedModel(network, LoadedTokenizer(tokenizer))
    return LoadedModel(given)


def as_tokenizer(given: Any) -> Name | LoadedTokenizer | None:
    is_ready = isinstance(given, str | os.PathLike | LoadedTokenizer | None)
    return given if is_ready else LoadedTokenizer(given)
