"""General-purpose compressors."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from entrolab.context import Context
from entrolab.corpora import Corpus
from entrolab.errors import require_choice, require_flag
from entrolab.estimates import Estimate, Kind
from entrolab.estimator import SPEED_ONLY, Identity
from entrolab.runtime.machine import require_memory

from ..priming import primer, priming_details
from .methods import METHODS


@dataclass(frozen=True)
class Compressor:
    """Eight times the size of the compressed files, one for each document, headers included.

    With `primed` it first reads the training text, as Teahan and Cleary (1996) primed PPM, and the
    file holds only what a decoder that has that text needs. It is an upper bound on the entropy,
    and a loose one on short documents.
    """

    method: str = "ppmd"
    primed: bool = False
    split: str = "test"
    threads: int | None = field(default=None, metadata=SPEED_ONLY)

    def __post_init__(self) -> None:
        require_choice("estimator.method", self.method, METHODS)
        require_flag("estimator.primed", self.primed)

    def identify(self, corpus: Corpus) -> Identity:
        return Identity("compressor", learns_from=("train",) * self.primed)

    def estimate(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        text, method = corpus.split(self.split), METHODS[self.method]
        known = primer(corpus, self.split, method.reach) if self.primed else b""
        documents = list(text.documents())
        n_workers, longest = min(context.threads, len(documents)), max(map(len, documents))
        needed = n_workers * (method.memory_bytes(len(known) + longest) + len(known) + longest)
        require_memory(needed, self.method, "Use estimator.method=bzip2, or fewer threads.")
        with context.progress("Compressing", len(text) if len(documents) > 1 else None) as advance:

            def size_of(first: int) -> int:
                own = documents[first::n_parts]
                size = sum(len(method.compress(document, known)) for document in own)
                advance(sum(map(len, own)))
                return size

            size = sum(context.map(size_of, range(n_parts := min(256, len(documents)))))
        kind: Kind = "held_out" if self.primed else "online"
        if self.primed and self.method == "bzip2":  # A difference of sizes is not a file's size.
            size, kind = (
                max(0, size - len(documents) * len(method.compress(b"", known))),
                "emulated",
            )
        details = priming_details(corpus, self.split, self.primed, context)
        details |= {"compression_factor": len(text) / size if size else None}
        yield Estimate(
            kind, "byte", len(text), None, 8.0 * size, model=self.method, details=details
        )
