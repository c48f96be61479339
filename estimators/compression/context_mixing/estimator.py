"""An online byte model, in the family of PAQ and ZPAQ."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from entrolab.arrays import Floats
from entrolab.corpora import Corpus
from entrolab.errors import require_flag, require_whole
from entrolab.estimator import (
    SPEED_ONLY,
    Context,
    Estimate,
    Identity,
    Kind,
    Spans,
    TableColumn,
)
from entrolab.runtime.machine import require_memory

from ...priming import primer, primer_overlap

LONGEST_TEXT_BY_THE_BYTE = 1 << 20
SPAN_BYTES = 64  # Of a longer text, so that its costs take little memory.


@dataclass(frozen=True)
class ContextMixing:
    """Each bit is predicted from many contexts and a long match, which are mixed logistically.

    After Mahoney (2005). It learns only from what it has coded, and starts afresh in each document,
    so it needs no training text. It is an upper bound, which tightens as a document goes on.
    """

    primed: bool = False
    memory_mb: int = 2048
    split: str = "test"
    threads: int | None = field(default=None, metadata=SPEED_ONLY)

    def __post_init__(self) -> None:
        require_flag("estimator.primed", self.primed)
        require_whole("estimator.memory_mb", self.memory_mb, 1, 1 << 20)

    def identify(self, corpus: Corpus) -> Identity:
        is_dear = self.primed and self._span_bytes(corpus) == 1
        return Identity("context_mixing", 1, ("train",) * self.primed, keeps_spans=is_dear)

    def _span_bytes(self, corpus: Corpus) -> int:
        return 1 if len(corpus.split(self.split)) <= LONGEST_TEXT_BY_THE_BYTE else SPAN_BYTES

    def table_columns(self) -> list[TableColumn]:
        return [TableColumn("compression_factor", "factor", 2)]

    def estimate(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        yield self._row(corpus, context, self._span_bytes(corpus))

    def spans(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        yield self._row(corpus, context, 1)

    def _row(self, corpus: Corpus, context: Context, width: int) -> Estimate:
        from .byte_model import predictions, table_bytes

        text, limit = corpus.split(self.split), self.memory_mb << 20
        known = primer(corpus, self.split) if self.primed else b""
        longest = len(known) + int(np.diff(text.edges).max())
        needed = table_bytes(longest, limit) + 32 * len(text) // width
        require_memory(needed, "Context mixing", "Lower estimator.memory_mb.")
        # Short documents each get a thread. A long one shares out its own work.
        is_short = longest * 4 * context.threads < len(text) and needed * context.threads < limit
        inner = replace(context, threads=1) if is_short else context
        with context.progress("Coding", len(text) + len(known) * text.n_documents) as advance:

            def bits_of(document: bytes) -> Floats:
                data, start = np.frombuffer(known + document, np.uint8), -len(known)
                bits = np.zeros(-(-len(document) // width))
                for _, costs in predictions(data, limit, inner):
                    advance(len(costs))
                    first, start = max(start, 0), start + len(costs)
                    if start > 0:
                        spans = np.arange(first, start) // width
                        bits[spans[0] : spans[-1] + 1] += np.bincount(
                            spans - spans[0], costs[first - start :]
                        )
                return bits

            outer = context if is_short else replace(context, threads=1)
            bits = np.concatenate(outer.map(bits_of, text.documents()))
        edges = zip(text.edges.tolist(), text.edges[1:].tolist(), strict=False)
        ends = np.concatenate([np.minimum(np.arange(a, b, width) + width, b) for a, b in edges])
        kind: Kind = "held_out" if self.primed else "online"
        return Estimate(
            kind,
            "byte",
            len(text),
            Spans(text, ends, bits),
            details={"compression_factor": 8 * len(text) / bits.sum()},
            train_overlap=primer_overlap(corpus, self.split, context) if self.primed else None,
        )
