"""Pseudo-perplexity under a masked language model."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from entrolab.corpora import Corpus
from entrolab.errors import require_choice
from entrolab.estimator import Context, Estimate, Identity, TableColumn

from .settings import ModelSettings


@dataclass(frozen=True)
class Masked(ModelSettings):
    """−Σ log2 p(token | the rest of its window, with the token masked).

    From Salazar and others (2020). With `masking="word"` the rest of the token's word is masked
    too (Kauf and Ivanova, 2023), so that a rare word's pieces do not give each other away. Each
    token sees the text after it, so this is no code length and lies far below the entropy.
    """

    model: Any = "google-bert/bert-base-cased"
    _: KW_ONLY
    masking: str = "token"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("estimator.masking", self.masking, ("token", "word"))

    def identify(self, corpus: Corpus) -> Identity:
        return self.identity("masked", revision=1)

    def table_columns(self) -> Sequence[TableColumn]:
        return [TableColumn("unknown_share", "unknown", 3)]

    def estimate(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        from .scoring.masking import masked_bits
        from .scoring.own_tokens import encode_text, spans_of, unknown_share

        text, model = corpus.split(self.split), self.load(context, "masked")
        documents = encode_text(model.subwords.tokenizer, text)
        window, unknown = self.window_of(model), unknown_share(model.subwords.tokenizer, documents)
        bits = masked_bits(
            model, documents, window, self.masking == "word", self.batch_size, context
        )
        spans = spans_of(text, [d.ends[d.first : d.stop] for d in documents], bits)
        details = {"window": window, "device": model.device_name, "unknown_share": unknown}
        yield Estimate(
            "pseudo", "subword", len(bits), spans, model=str(self.model), details=details
        )
