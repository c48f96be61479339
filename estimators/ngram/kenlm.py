"""N-gram models scored by the KenLM library."""

import importlib.util
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from entrolab.corpora import Corpus
from entrolab.errors import EntrolabError
from entrolab.estimator import (
    FOLDS,
    SELECTS_ROWS,
    SPEED_ONLY,
    Context,
    Estimate,
    Identity,
    TableColumn,
)
from entrolab.runtime.digests import file_digest

from . import limits
from .settings import (
    DEFAULT_TOKENIZER,
    checked_orders,
    fallback_details,
    ngram_identity,
    require_unit,
)


@dataclass(frozen=True)
class KenLM:
    """The code length of a text under an n-gram model that the KenLM library scores.

    The model is the file in `model`. Without one it is trained on the training split, by the
    `lmplz` program if given, and otherwise as `KneserNey` trains it. An upper bound on the
    entropy, provided that the model has not seen the text.
    """

    unit: str = "char"
    orders: Sequence[int] = field(default=(5,), metadata=SELECTS_ROWS)
    split: str = "auto"
    tokenizer: str = DEFAULT_TOKENIZER
    model: str | os.PathLike[str] | None = None
    lmplz: str | os.PathLike[str] | None = None
    threads: int | None = field(default=None, metadata=SPEED_ONLY)
    folds: int = field(default=5, metadata=FOLDS, kw_only=True)

    def __post_init__(self) -> None:
        require_unit(self.unit)
        object.__setattr__(self, "orders", checked_orders(self.orders))
        if self.model is not None and self.lmplz is not None:
            raise EntrolabError(
                "Give estimator.model to score or estimator.lmplz to train, not both."
            )

    def identify(self, corpus: Corpus) -> Identity:
        identity = ngram_identity("kenlm", self.unit, self.tokenizer, self._learns_from(corpus))
        if self.model is None:
            return identity
        if not (path := Path(str(self.model)).expanduser()).is_file():
            raise EntrolabError(
                f"kenlm's model must be an ARPA or binary file, and {path} is none."
            )
        return replace(
            identity,
            revision=2,
            fingerprints={**identity.fingerprints, "model": file_digest(path)},
            locations={**identity.locations, "model": path},
        )

    def table_columns(self) -> list[TableColumn]:
        return [TableColumn("unknown_share", "unknown", 3)] if self.model is not None else []

    def table_notes(self, estimate: Estimate) -> list[str]:
        if n_unk := estimate.details.get("n_literal_unk"):
            return [f"The given model took {n_unk:,} literal <unk> for its unknown word."]
        return []

    def _learns_from(self, corpus: Corpus) -> tuple[str, ...]:
        """A given model needs training text only for the side bits, and can do without."""
        usable = corpus.has("train") and corpus.resolved(self.split) not in ("train", "all")
        return ("train",) if self.model is None or usable else ()

    def estimate(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        if importlib.util.find_spec("kenlm") is None:
            raise EntrolabError(
                "estimator=kenlm needs the kenlm package (Python 3.11 or 3.12, and a C++ compiler):"
                " pip install kenlm. estimator=kneser_ney gives the same numbers without it."
            )
        from . import kenlm_library as library
        from .arpa import ArpaWriter, symbol_names
        from .held_out import HeldOut

        if self.model is None:
            library.require_orders(self.orders)
        program = self._program()
        splits = [*self._learns_from(corpus), self.split]
        in_process = self.model is None and program is None
        training = limits.ARPA_BYTES + limits.LIBRARY_BYTES_PER_ORDER * max(self.orders)
        costs = {splits[0]: training * in_process, self.split: limits.SCORING_BYTES}
        limits.require_capacity(corpus, self.unit, costs, limits.ON_DISK if in_process else "")
        held_out = HeldOut.read(corpus, splits, self.unit, self.tokenizer, context)
        names = symbol_names(held_out)
        if self.model is not None:
            model = library.load(Path(str(self.model)).expanduser(), context)
            library.require_same_unit(model, held_out)
            bits, unknown = library.score(model, held_out, names)
            literal = held_out.targets[unknown] == library.number_of_unk(names)
            share = library.unknown_share(model, held_out, names, unknown)
            details: dict[str, object] = {
                "n_literal_unk": int(literal.sum()),
                "unknown_share": share,
            }
            yield held_out.row(
                "pretrained", model.order, bits, unknown, details, model=str(self.model)
            )
            return
        with tempfile.TemporaryDirectory(prefix="entrolab-") as folder:
            arpa = Path(folder, "model.arpa")
            writer = None if program else ArpaWriter(held_out, max(self.orders))
            for order in self.orders:
                if writer is None:
                    trained = library.run_lmplz(str(program), held_out, names, order, arpa)
                    details = {}
                else:
                    with (trained := arpa).open("wb") as file:
                        details = fallback_details(writer.write(order, file))
                bits, unknown = library.score(library.load(trained, context), held_out, names)
                yield held_out.row("held_out", order, bits, unknown, details)

    def _program(self) -> str | None:
        if self.lmplz is None:
            return None
        if found := shutil.which(Path(str(self.lmplz)).expanduser()) or shutil.which(self.lmplz):
            return found
        raise EntrolabError(f"estimator.lmplz={self.lmplz} is not a program that can be run.")
