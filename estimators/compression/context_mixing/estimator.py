"""An online byte model, in the family of PAQ and ZPAQ."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from entrolab.corpora import Corpus
from entrolab.errors import require_flag, require_whole
from entrolab.estimator import (
    FOLDS,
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
    split: str = "auto"
    threads: int | None = field(default=None, metadata=SPEED_ONLY)
    folds: int = field(default=5, metadata=FOLDS, kw_only=True)

    def __post_init__(self) -> None:
        require_flag("estimator.primed", self.primed)
        require_whole("estimator.memory_mb", self.memory_mb, 1, 1 << 20)

    @property
    def is_fitted_once(self) -> bool:
        return self.primed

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
        from .byte_model import ByteModel, table_bytes
        from .resuming import span_bits

        text, limit = corpus.split(self.split), self.memory_mb << 20
        known = primer(corpus, self.split) if self.primed else b""
        longest = len(known) + int(np.diff(text.edges).max())
        needed = table_bytes(longest, limit) + 32 * len(text) // width
        require_memory(needed, "Context mixing", "Lower estimator.memory_mb.")
        # Short documents each get a thread. A long one shares out its own work.
        is_short = longest * 4 * context.threads < len(text) and needed * context.threads < limit
        inner = replace(context, threads=1) if is_short else context
        outer = context if is_short else replace(context, threads=1)
        firsts = np.cumsum([0, *-(-np.diff(text.edges) // width)])
        bits = context.checkpoint.resume((int(firsts[-1]),))
        with context.progress("Coding", len(text) + len(known) * text.n_documents) as advance:

            def code(stop: threading.Event, number: int) -> None:
                own = bits[firsts[number] : firsts[number + 1]]
                document = text.data[text.edges[number] : text.edges[number + 1]]
                if stop.is_set() or not np.isnan(own).any():
                    return advance(len(known) + len(document))
                model = ByteModel(np.frombuffer(known + document, np.uint8), limit)
                state = replace(inner, checkpoint=context.checkpoint.part(number))
                own[:] = span_bits(model, len(known), width, state, stop, advance)
                if number + 1 < text.n_documents:
                    context.checkpoint.save(bits)

            def code_all(stop: threading.Event) -> None:
                outer.map(partial(code, stop), range(text.n_documents))
                if stop.is_set() and text.n_documents > 1:
                    context.checkpoint.save(bits, at_once=True)

            context.stoppably(code_all, waits=True)
        edges = zip(text.edges.tolist(), text.edges[1:].tolist(), strict=False)
        ends = np.concatenate([np.minimum(np.arange(a, b, width) + width, b) for a, b in edges])
        paid = text.is_paid(ends)
        kind: Kind = "held_out" if self.primed else "online"
        return Estimate(
            kind,
            "byte",
            len(text),
            Spans(text, ends, bits),
            details={
                "compression_factor": 8 * np.diff(ends, prepend=0)[paid].sum() / bits[paid].sum()
            },
            train_overlap=primer_overlap(corpus, self.split, context) if self.primed else None,
        )
