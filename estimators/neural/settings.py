"""The settings that the estimators of pretrained models have in common. Cheap to import."""

from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from entrolab.corpora import Corpus
from entrolab.errors import EntrolabError, require_choice, require_flag, require_whole
from entrolab.estimator import SELECTS_ROWS, SETS_CONTEXT, SPEED_ONLY, Context, Identity
from entrolab.runtime.digests import digest

from ..hub import locate
from ..tokenizer_files import BYTES, byte_tokenizer, read_tokenizer
from .loading.objects import LoadedModel, LoadedTokenizer, as_model, as_tokenizer

if TYPE_CHECKING:
    from ..subwords import Subwords
    from .loading.model import LanguageModel
    from .loading.pretrained import Family

MAX_DEFAULT_WINDOW = 2048
MAX_WINDOW = 1 << 20
DTYPES = ("float32", "bfloat16", "float16")


class HasContext(Protocol):
    @property
    def context_length(self) -> int | None: ...


@dataclass(frozen=True)
class ModelSettings:
    model: Any = "openai-community/gpt2"
    """A Hub name, a folder, an adapter's folder, a GGUF file, a loaded model, a function from ids
    to logits, or a pair of one of the last two and its tokenizer."""
    _: KW_ONLY
    model_revision: str | None = None
    tokenizer: Any = None
    """A Hub name, a folder, a file, `bytes` or a loaded tokenizer, in place of the model's own."""
    window: int | None = field(default=None, metadata=SETS_CONTEXT)
    split: str = "auto"
    dtype: str | None = None
    """By default float32, or for a loaded model its own."""
    trust_remote_code: bool = field(default=False, metadata=SELECTS_ROWS)
    device: str | None = field(default=None, metadata=SPEED_ONLY)
    device_map: Any = field(default=None, metadata=SPEED_ONLY)
    batch_size: int | None = field(default=None, metadata=SPEED_ONLY)
    threads: int | None = field(default=None, metadata=SPEED_ONLY)

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", as_model(self.model))
        object.__setattr__(self, "tokenizer", as_tokenizer(self.tokenizer))
        if self.dtype is not None:
            require_choice("estimator.dtype", self.dtype, DTYPES)
        require_flag("estimator.trust_remote_code", self.trust_remote_code)
        for name in ("window", "stride", "batch_size"):
            if getattr(self, name, None) is not None:
                require_whole(f"estimator.{name}", getattr(self, name), 1, MAX_WINDOW)
        is_loaded = isinstance(self.model, LoadedModel)
        if self.device_map and (self.device or is_loaded):
            raise EntrolabError(
                "estimator.device_map goes with neither estimator.device nor a loaded model."
            )
        if is_loaded and self.model.paired and self.tokenizer:
            raise EntrolabError("Give the tokenizer once: in the pair, or as estimator.tokenizer.")

    @property
    def precision(self) -> str | None:
        return self.dtype or (
            self.model.dtype if isinstance(self.model, LoadedModel) else "float32"
        )

    def identity(
        self, name: str, revision: int, reference: Any = None, **fingerprints: str
    ) -> Identity:
        named = {"model": self.model, "tokenizer": self.tokenizer, "reference": reference}
        identity = self.identity_of(name, revision, named, fingerprints)
        # The fingerprint is the commit that model_revision names.
        resolved = {"model_revision": None, "dtype": self.precision}
        # Half precision is a revision ahead, since fast paths no longer change its rounding.
        is_half = self.precision in DTYPES[1:]
        return replace(identity, revision=revision + is_half, resolved=resolved)

    def identity_of(
        self, name: str, revision: int, named: dict[str, Any], fingerprints: dict[str, str]
    ) -> Identity:
        """Return an identity that covers these settings, each of which names a model's files."""
        fingerprints, locations = dict(fingerprints), dict[str, Path]()
        for setting, value in named.items():
            if isinstance(value, LoadedModel):
                fingerprints[setting] = value.fingerprint(setting != "model" or not self.tokenizer)
            elif isinstance(value, LoadedTokenizer):
                fingerprints[setting] = value.fingerprint()
            elif value is not None and (setting, value) != ("tokenizer", BYTES):
                source = locate(value, self.model_revision if value == self.model else None)
                fingerprints[setting] = source.fingerprint
                locations |= {} if source.commit else {setting: source.path}
        return Identity(name, revision, fingerprints=fingerprints, locations=locations)

    def with_template(self, identity: Identity, corpus: Corpus) -> Identity:
        """Return the identity with the chat template's digest, if the text is a chat."""
        if not corpus.split(self.split).is_chat:
            return identity
        from .scoring.chats import chat_template

        template = {"chat_template": digest(chat_template(self.subwords()))}
        return replace(identity, fingerprints={**identity.fingerprints, **template})

    def load(
        self, context: Context, family: "Family" = "causal", stand_in: "Subwords | None" = None
    ) -> "LanguageModel":
        """Return the model. `stand_in` is the tokenizer to use if it has none."""
        from .loading.in_memory import is_ordinary, prepared
        from .loading.model import LanguageModel, byte_subwords
        from .loading.pretrained import read_network, require_model

        def read() -> LanguageModel:
            with context.progress(f"Loading {self.model}", None):
                if isinstance(self.model, LoadedModel):
                    network, is_ours = prepared(self.model, self.dtype, self.device)
                    subwords = self.subwords(stand_in or byte_subwords(network))
                else:
                    source = locate(self.model, self.model_revision)
                    options = self.trust_remote_code, self.device, self.device_map
                    require_model(source)
                    subwords = self.subwords(stand_in)  # Before the weights, which take long.
                    network = read_network(source, family, self.dtype or "float32", *options)
                    is_ours = is_ordinary(network)
                return LanguageModel.of(network, subwords, family, self.window, is_ours)

        return context.keep("model", (self.loading_key, family), read)

    @property
    def loading_key(self) -> Any:
        """A value that is equal for two settings only if they load the same model."""
        if isinstance(self.model, LoadedModel):
            return object()  # Copying it again is quicker than finding out whether it has changed.
        files = tuple(self.identity("", 1).fingerprints.values())
        options = self.precision, self.trust_remote_code, self.device, str(self.device_map)
        return str(self.model), str(self.tokenizer), files, options

    def subwords(self, stand_in: "Subwords | None" = None) -> "Subwords":
        from ..subwords import Subwords

        chosen = self.tokenizer
        if chosen is None and isinstance(self.model, LoadedModel):
            chosen = self.model.tokenizer
        elif chosen is None:
            chosen = self.model
        if isinstance(chosen, LoadedTokenizer):
            return Subwords(chosen.tokenizer)
        if self.tokenizer == BYTES:
            return Subwords(byte_tokenizer())
        if chosen is not None:
            source = locate(chosen, self.model_revision if chosen == self.model else None)
            if (found := read_tokenizer(source, self.trust_remote_code)) is not None:
                return Subwords(found)
        if stand_in is None:
            raise EntrolabError(
                f"{chosen or self.model} has no tokenizer. Set estimator.tokenizer to the name or "
                "folder of the one that the model was trained with, or to bytes."
            )
        return stand_in

    def window_of(self, *models: HasContext, default: int = MAX_DEFAULT_WINDOW) -> int:
        limit = min(model.context_length or MAX_WINDOW for model in models)
        window = self.window or min(limit, default)
        if window > limit:
            raise EntrolabError(
                f"estimator.window={window} is longer than this model's context, {limit}."
            )
        return window


def stride_of(given: int | None, window: int, strides_per_window: int = 2) -> int:
    stride = given or max(1, window // strides_per_window)
    if stride > window:
        raise EntrolabError(
            f"estimator.stride={stride} is longer than the window, {window}, "
            "so tokens would be skipped."
        )
    return stride
