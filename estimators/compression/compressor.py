"""General-purpose compressors."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from entrolab.corpora import Corpus
from entrolab.errors import require_choice, require_flag
from entrolab.estimator import (
    FOLDS,
    SELECTS_ROWS,
    SPEED_ONLY,
    Context,
    Estimate,
    Identity,
    Kind,
    TableColumn,
)
from entrolab.runtime.machine import require_memory

from ..priming import primer, primer_overlap
from .methods import METHODS


@dataclass(frozen=True)
class Compressor:
    """Eight times the size of the compressed files, one for each document, headers included.

    With `primed` it first reads the training text, as Teahan and Cleary (1996) primed PPM, and the
    file holds only what a decoder that has that text needs. It is an upper bound on the entropy,
    and a loose one on short documents.
    """

    method: str = field(default="ppmd", metadata=SELECTS_ROWS)
    primed: bool = False
    split: str = "auto"
    threads: int | None = field(default=None, metadata=SPEED_ONLY)
    folds: int = field(default=5, metadata=FOLDS, kw_only=True)

    def __post_init__(self) -> None:
        require_choice("estimator.method", self.method, METHODS)
        require_flag("estimator.primed", self.primed)

    @property
    def is_fitted_once(self) -> bool:
        return self.primed

    def identify(self, corpus: Corpus) -> Identity:
        return Identity("compressor", learns_from=("train",) * self.primed)

    def table_columns(self) -> list[TableColumn]:
        return [TableColumn("compression_factor", "factor", 2)]

    def estimate(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        text, method = corpus.split(self.split), METHODS[self.method]
        known = primer(corpus, self.split, method.reach) if self.primed else b""
        documents = list(text.documents())
        n_workers, longest = min(context.threads, len(documents)), max(map(len, documents))
        needed = n_workers * (method.memory_bytes(len(known) + longest) + len(known) + longest)
        require_memory(needed, self.method, "Use estimator.method=bzip2, or fewer threads.")
        with context.progress("Compressing", len(text) if len(documents) > 1 else None) as advance:

            def compress_part(stop: threading.Event, first: int) -> None:
                own = documents[first::n_parts]
                for number, document in enumerate(own):
                    if not stop.is_set():
                        sizes[first + number * n_parts] = len(method.compress(document, known))
                advance(sum(map(len, own)))

            sizes, n_parts = np.zeros(len(documents)), min(256, len(documents))
            context.stoppably(
                lambda stop: context.map(partial(compress_part, stop), range(n_parts))
            )
        kind: Kind = "held_out" if self.primed else "online"
        if self.primed and self.method == "bzip2":  # A difference of sizes is not a file's size.
            sizes, kind = sizes - len(method.compress(b"", known)), "emulated"
        size = max(0.0, float(sizes.sum()))
        yield Estimate(
            kind,
            "byte",
            len(text),
            total_bits=8 * size,
            model=self.method,
            details={"compression_factor": len(text) / size if size else None},
            document_bits=8 * sizes,
            train_overlap=primer_overlap(corpus, self.split, context) if self.primed else None,
        )
