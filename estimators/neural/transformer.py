"""Causal language models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from entrolab.corpora import Corpus
from entrolab.errors import EntrolabError, require_choice, require_whole
from entrolab.estimator import (
    MAX_SHARDS,
    SETS_CONTEXT,
    SPEED_ONLY,
    Context,
    Estimate,
    Identity,
    Shard,
    TableColumn,
)

from ..hub import locate
from .loading.objects import LoadedModel, as_model
from .settings import DTYPES, MAX_DEFAULT_WINDOW, ModelSettings, stride_of

if TYPE_CHECKING:
    from .loading.model import LanguageModel
    from .loading.server import Server
    from .scoring.reference import Reference
    from .scoring.scorer import Scorer

EMULATED = ("hf_guide", "lm_eval", "llama_cpp")
PROTOCOLS = ("strided", "memory", *EMULATED)
LLAMA_CPP_WINDOW = 512
# With memory a shorter stride costs little time, as each token is computed once anyway.
_STRIDES_PER_WINDOW = {"strided": 2, "memory": 4, "hf_guide": 2, "lm_eval": 1, "llama_cpp": 1}


@dataclass(frozen=True, kw_only=True)
class Transformer(ModelSettings):
    """−Σ log2 p(token | start token, the tokens before it in its window).

    Every token is scored once, the first included. A longer window or a shorter stride gives more
    context and usually fewer bits. It is an upper bound on the entropy only if the model never saw
    the text; otherwise it is biased low.
    """

    stride: int | None = field(default=None, metadata=SETS_CONTEXT)
    protocol: str = "strided"
    reference: Any = None
    """A second model, from which this one's KL divergence is measured."""
    reference_dtype: str | None = None
    endpoint: str | None = None
    """The address of an OpenAI-compatible server that runs the model."""
    api_key: str | None = field(default=None, repr=False, metadata=SPEED_ONLY)
    shard: int = 0
    shards: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("estimator.protocol", self.protocol, PROTOCOLS)
        require_whole("estimator.shards", self.shards, 1, MAX_SHARDS)
        require_whole("estimator.shard", self.shard, 0, self.shards - 1)
        if self.reference_dtype is not None:
            require_choice("estimator.reference_dtype", self.reference_dtype, DTYPES)
        for setting, owner in (("reference_dtype", "reference"), ("api_key", "endpoint")):
            if getattr(self, setting) is not None and getattr(self, owner) is None:
                raise EntrolabError(f"estimator.{setting} needs estimator.{owner}.")
        is_memory = self.protocol == "memory"
        if self.reference is not None:
            object.__setattr__(self, "reference", as_model(self.reference))
            _refuse("reference", {"protocol=memory": is_memory, "shards": self.shards > 1})
        if self.endpoint is not None:
            if not str(self.endpoint).startswith(("http://", "https://")):
                raise EntrolabError("estimator.endpoint must start with http:// or https://.")
            local = {
                name: getattr(self, name) for name in ("reference", "dtype", "device", "device_map")
            }
            is_loaded = isinstance(self.model, LoadedModel)
            _refuse(
                "endpoint", {**local, "protocol=memory": is_memory, "model in memory": is_loaded}
            )

    @property
    def reads_chats(self) -> bool:
        return True

    def identify(self, corpus: Corpus) -> Identity:
        if self.endpoint is None:
            identity = self.identity("transformer", revision=1, reference=self.reference)
        else:
            served = {"model": self._server().fingerprint()}
            identity = self.identity_of("transformer", 1, {"tokenizer": self.tokenizer}, served)
        return replace(self.with_template(identity, corpus), shard=Shard(self.shard, self.shards))

    def table_columns(self) -> Sequence[TableColumn]:
        compared = [
            TableColumn("kl_bits_per_token", "KL/token", 5),
            TableColumn("kl_p99_bits", "KL p99", 4),
            TableColumn("top1_agreement", "same top-1", 3),
            TableColumn("extra_bits_per_token", "extra bits/token", 4),
        ]
        return [] if self.reference is None else compared

    def estimate(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        scorer = self._scorer(context)
        measure = scorer.emulated if self.protocol in EMULATED else scorer.code_length
        found = measure(corpus.split(self.split))
        if self.reference is not None and not isinstance(self.model, LoadedModel):
            size = {"file_mb": locate(self.model, self.model_revision).n_weight_bytes / 1e6 or None}
            found = replace(found, details={**found.details, **size})
        yield found

    def word_spans(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        """Yield the spans with the leading-space correction, for `surprisal` by word."""
        from .scoring.word_boundaries import corrected

        if self.protocol in EMULATED:
            raise EntrolabError(f"protocol={self.protocol} does not score every word.")
        for setting in ("reference", "endpoint"):
            if getattr(self, setting) is not None:
                raise EntrolabError(f"estimator.{setting} gives scores by span, not by word.")
        yield corrected(self._scorer(context), corpus.split(self.split))

    def _scorer(self, context: Context) -> "Scorer":
        from .scoring.scorer import Scorer

        model: LanguageModel | Server
        if self.endpoint is None:
            model = self.load(context)
            reference = self._reference(model, context)
        else:
            model, reference = self._server(), None
        default = LLAMA_CPP_WINDOW if self.protocol == "llama_cpp" else MAX_DEFAULT_WINDOW
        window = self.window_of(model, reference.model if reference else model, default=default)
        stride = stride_of(self.stride, window, _STRIDES_PER_WINDOW[self.protocol])
        if _STRIDES_PER_WINDOW[self.protocol] == 1 and stride != window:
            raise EntrolabError(
                f"protocol={self.protocol} has disjoint windows. Leave out estimator.stride."
            )
        if self.protocol == "memory" and stride == window:
            raise EntrolabError("protocol=memory needs a stride shorter than the window.")
        shard = self.shard, self.shards
        return Scorer(self, model, window, stride, context, self.protocol, *shard, reference)

    def _reference(self, model: "LanguageModel", context: Context) -> "Reference | None":
        from .scoring.reference import Reference

        if self.reference is None:
            context.kept.pop("reference", None)
            return None
        is_loaded = isinstance(self.reference, LoadedModel)
        settings = ModelSettings(
            self.reference,
            model_revision=self.model_revision if self.reference == self.model else None,
            window=self.window,
            dtype=self.reference_dtype,
            trust_remote_code=self.trust_remote_code,
            device=None if is_loaded else self.device,
            device_map=None if is_loaded else self.device_map,
        )

        def read() -> Reference:
            return Reference(settings.load(replace(context, kept={}), stand_in=model.subwords))

        reference = context.keep("reference", (settings.loading_key, str(self.tokenizer)), read)
        reference.require_vocabulary_of(model)
        return reference

    def _server(self) -> "Server":
        from .loading.server import Server

        try:
            subwords = self.subwords()
        except EntrolabError as error:
            remedy = " The server's tokenizer is needed here: set estimator.tokenizer."
            raise EntrolabError(f"{error}{'' if self.tokenizer else remedy}") from None
        key = None if self.api_key is None else str(self.api_key)
        return Server(str(self.endpoint), str(self.model), subwords, key)


def _refuse(setting: str, others: dict[str, Any]) -> None:
    for name, is_given in others.items():
        if is_given:
            raise EntrolabError(f"estimator.{setting} cannot be combined with estimator.{name}.")
