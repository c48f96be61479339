"""Causal language models."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from entrolab.corpora import Corpus
from entrolab.errors import EntrolabError, require_choice, require_whole
from entrolab.estimator import MAX_SHARDS, SETS_CONTEXT, Context, Estimate, Identity, Shard

from .settings import ModelSettings, stride_of

if TYPE_CHECKING:
    from .scoring.scorer import Scorer

EMULATED = ("hf_guide", "lm_eval")
PROTOCOLS = ("strided", "memory", *EMULATED)


@dataclass(frozen=True, kw_only=True)
class Transformer(ModelSettings):
    """−Σ log2 p(token | start token, the tokens before it in its window).

    Every token is scored once, the first included. A longer window or a shorter stride gives more
    context and usually fewer bits. It is an upper bound on the entropy only if the model never saw
    the text; otherwise it is biased low.
    """

    stride: int | None = field(default=None, metadata=SETS_CONTEXT)
    protocol: str = "strided"
    shard: int = 0
    shards: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("estimator.protocol", self.protocol, PROTOCOLS)
        require_whole("estimator.shards", self.shards, 1, MAX_SHARDS)
        require_whole("estimator.shard", self.shard, 0, self.shards - 1)

    def identify(self, corpus: Corpus) -> Identity:
        return replace(
            self.identity("transformer", revision=1), shard=Shard(self.shard, self.shards)
        )

    def estimate(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        scorer = self._scorer(context)
        measure = scorer.emulated if self.protocol in EMULATED else scorer.code_length
        yield measure(corpus.split(self.split))

    def word_spans(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        """Yield the spans with the leading-space correction, for `surprisal` by word."""
        from .scoring.word_boundaries import corrected

        if self.protocol in EMULATED:
            raise EntrolabError(f"protocol={self.protocol} does not score every word.")
        yield corrected(self._scorer(context), corpus.split(self.split))

    def _scorer(self, context: Context) -> "Scorer":
        from .scoring.scorer import Scorer

        model = self.load(context)
        window = self.window_of(model)
        # With memory a shorter stride costs little time, as each token is computed once anyway.
        stride = stride_of(self.stride, window, {"lm_eval": 1, "memory": 4}.get(self.protocol, 2))
        if self.protocol == "lm_eval" and stride != window:
            raise EntrolabError(
                "protocol=lm_eval has disjoint windows. Leave out estimator.stride."
            )
        if self.protocol == "memory" and stride == window:
            raise EntrolabError("protocol=memory needs a stride shorter than the window.")
        shard = self.shard, self.shards
        return Scorer(self, model, window, stride, context, self.protocol, *shard)
