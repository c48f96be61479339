"""The perplexity of targets given their sources, under an encoder-decoder model."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from entrolab.corpora import Corpus
from entrolab.corpora.readers.sheets import matching_name
from entrolab.errors import EntrolabError
from entrolab.estimator import Context, Estimate, Identity, TableColumn
from entrolab.runtime.digests import digest

from .settings import ModelSettings


@dataclass(frozen=True)
class Seq2Seq(ModelSettings):
    """−Σ log2 p(token | the source, the target's earlier tokens), the end marker included.

    Each document is a target, and its `source_column` the source. The source is not paid for, so
    this is no bound on the text's entropy.
    """

    model: Any = "google-t5/t5-small"
    _: KW_ONLY
    source_column: str = "source"
    prefix: str | None = None

    def identify(self, corpus: Corpus) -> Identity:
        return self.identity("seq2seq", revision=1, sources=digest(self._sources(corpus)))

    def table_columns(self) -> Sequence[TableColumn]:
        return [TableColumn("unknown_share", "unknown", 3)]

    def estimate(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        from .scoring.own_tokens import encode, encode_text, spans_of, unknown_share
        from .scoring.pairs import pair_bits

        text, model = corpus.split(self.split), self.load(context, "seq2seq")
        tokenizer, window = model.subwords.tokenizer, self.window_of(model)
        sources = encode(tokenizer, [source.encode() for source in self._sources(corpus)])
        targets = encode_text(tokenizer, text, are_targets=True)
        unknown = max(
            unknown_share(tokenizer, targets), unknown_share(tokenizer, sources, "source")
        )
        pairs = [(source.ids, target.ids) for source, target in zip(sources, targets, strict=True)]
        bits = pair_bits(model, pairs, window, self.batch_size, context)
        spans = spans_of(text, [target.ends for target in targets], bits)
        details = {"window": window, "device": model.device_name, "unknown_share": unknown}
        yield Estimate(
            "pseudo", "subword", len(bits), spans, model=str(self.model), details=details
        )

    def _sources(self, corpus: Corpus) -> list[str]:
        fields = corpus.split(self.split).metadata
        if (name := matching_name(str(self.source_column), fields)) is None:
            raise EntrolabError(
                f"{corpus.name} has no column {self.source_column}. seq2seq needs a table with the "
                "targets in corpus.column and their sources in estimator.source_column."
            )
        for number, source in enumerate(fields[name], 1):
            if not isinstance(source, str):
                raise EntrolabError(f"Document {number} has {source!r:.40} in {name}, not text.")
        return [(self.prefix or "") + source for source in fields[name]]
