"""The settings that the estimators of pretrained models have in common. Cheap to import."""

from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from entrolab.errors import EntrolabError, require_choice, require_flag, require_whole
from entrolab.estimator import SELECTS_ROWS, SETS_CONTEXT, SPEED_ONLY, Context, Identity

from ..hub import locate, model_name

if TYPE_CHECKING:
    from .loading.model import Family, LanguageModel

MAX_DEFAULT_WINDOW = 2048
MAX_WINDOW = 1 << 20
DTYPES = ("float32", "bfloat16", "float16")


@dataclass(frozen=True)
class ModelSettings:
    model: Any = "openai-community/gpt2"
    """A Hub name, a folder, a loaded model, or a pair of a loaded model and its tokenizer."""
    _: KW_ONLY
    model_revision: str | None = None
    window: int | None = field(default=None, metadata=SETS_CONTEXT)
    split: str = "auto"
    dtype: str = "float32"
    trust_remote_code: bool = field(default=False, metadata=SELECTS_ROWS)
    device: str | None = field(default=None, metadata=SPEED_ONLY)
    batch_size: int | None = field(default=None, metadata=SPEED_ONLY)
    threads: int | None = field(default=None, metadata=SPEED_ONLY)

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", model_name(self.model))
        require_choice("estimator.dtype", self.dtype, DTYPES)
        require_flag("estimator.trust_remote_code", self.trust_remote_code)
        for name in ("window", "stride", "batch_size"):
            if getattr(self, name, None) is not None:
                require_whole(f"estimator.{name}", getattr(self, name), 1, MAX_WINDOW)

    def identity(self, name: str, revision: int, **fingerprints: str) -> Identity:
        source = locate(self.model, self.model_revision)
        return Identity(
            name,
            revision,
            fingerprints={"model": source.fingerprint, **fingerprints},
            resolved={"model_revision": None},  # The fingerprint is the commit that it names.
            locations={"model": Path(source.name)} if source.is_folder else {},
        )

    def load(self, context: Context, family: "Family" = "causal") -> "LanguageModel":
        from .loading.model import LanguageModel

        source = locate(self.model, self.model_revision)
        options = self.device, self.dtype, self.trust_remote_code
        return LanguageModel.load(source, family, *options, context)

    def window_of(self, model: "LanguageModel") -> int:
        limit = model.context_length
        window = self.window or min(limit or MAX_DEFAULT_WINDOW, MAX_DEFAULT_WINDOW)
        if limit and window > limit:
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
