"""Dynamic evaluation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from entrolab.arrays import Floats
from entrolab.corpora import Corpus
from entrolab.errors import EntrolabError, require_number, require_whole
from entrolab.estimator import SETS_CONTEXT, Context, Estimate, Identity

from ..settings import DTYPES, MAX_WINDOW, ModelSettings, stride_of

if TYPE_CHECKING:
    from ...subwords import Tokens
    from ..scoring.scorer import Scorer


@dataclass(frozen=True, kw_only=True)
class Dynamic(ModelSettings):
    """`Transformer`'s code length, with a gradient step on each segment after it is scored.

    From Krause and others (2019). A decoder can take the same steps, so this is a real code length.
    The weights start afresh in each document. It is biased as `Transformer` is, but lower.
    """

    stride: int | None = field(default=None, metadata=SETS_CONTEXT)
    segment: int = 128
    learning_rate: float = 2e-4
    """Adam's, as a share of each tensor's root mean square, so that one value suits most models."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("estimator.segment", self.segment, 1, MAX_WINDOW)
        require_number("estimator.learning_rate", self.learning_rate, 0, 1)
        if self.learning_rate and self.precision in DTYPES[1:]:
            raise EntrolabError(
                f"Small steps vanish in {self.precision}. Use estimator.dtype=float32."
            )

    @property
    def reads_chats(self) -> bool:
        return True

    def identify(self, corpus: Corpus) -> Identity:
        return self.with_template(self.identity("dynamic", revision=1), corpus)

    def estimate(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        from ..scoring.scorer import Scorer

        text, model = corpus.split(self.split), self.load(context)
        window = self.window_of(model)
        scorer = Scorer(self, model, window, stride_of(self.stride, window), context)
        scorer, tokens = scorer.tokenized(text)
        yield scorer.row(text, tokens, self.bits(scorer, tokens))

    def bits(self, scorer: "Scorer", tokens: "Tokens") -> Floats:
        from .adapting import dynamic_bits

        return dynamic_bits(scorer, tokens, self.segment, self.learning_rate)
