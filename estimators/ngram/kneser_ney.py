"""Kneser-Ney n-gram models, trained and scored in process."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from entrolab.corpora import Corpus
from entrolab.estimator import FOLDS, SELECTS_ROWS, SPEED_ONLY, Context, Estimate, Identity
from entrolab.runtime.atomic import write_atomically
from entrolab.runtime.digests import digest, file_stem

from . import limits
from .settings import (
    DEFAULT_TOKENIZER,
    checked_orders,
    fallback_details,
    ngram_identity,
    require_unit,
)

if TYPE_CHECKING:
    from .held_out import HeldOut


@dataclass(frozen=True)
class KneserNey:
    """The code length of held-out text under interpolated modified Kneser-Ney.

    The model is the one that KenLM's `lmplz` estimates (Heafield and others, 2013); the equations
    are in `smoothing`. It is an upper bound on the entropy, and tightens with more training text.
    """

    unit: str = "char"
    orders: Sequence[int] = field(default=(5,), metadata=SELECTS_ROWS)
    split: str = "auto"
    tokenizer: str = DEFAULT_TOKENIZER
    arpa_dir: str | os.PathLike[str] | None = field(default=None, metadata=SELECTS_ROWS)
    threads: int | None = field(default=None, metadata=SPEED_ONLY)
    folds: int = field(default=5, metadata=FOLDS, kw_only=True)

    def __post_init__(self) -> None:
        require_unit(self.unit)
        object.__setattr__(self, "orders", checked_orders(self.orders))

    @property
    def is_fitted_once(self) -> bool:
        return self.arpa_dir is not None

    def identify(self, corpus: Corpus) -> Identity:
        return ngram_identity("kneser_ney", self.unit, self.tokenizer, ("train",))

    def estimate(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        from .held_out import HeldOut

        sorting = limits.index_bytes(self.unit, max(self.orders))
        exporting = 0 if self.arpa_dir is None else limits.ARPA_BYTES
        costs = {"train": sorting + exporting, self.split: sorting + limits.SCORING_BYTES}
        limits.require_capacity(corpus, self.unit, costs, limits.ON_DISK)
        held_out = HeldOut.read(corpus, ["train", self.split], self.unit, self.tokenizer, context)
        files = self._export(corpus, held_out)
        unknown = ~held_out.known[held_out.targets]
        held_out.side_bits(unknown)  # Now, so that its index and the main one are not held at once.
        counts = held_out.counts(max(self.orders))
        for order, model in counts.models(self.orders, held_out.n_symbols):
            bits = -np.log2(model.probabilities[held_out.scored])
            details = fallback_details(model.fell_back) | {"arpa": files.get(order)}
            written = (files[order],) if files else ()
            yield held_out.row("held_out", order, bits, unknown, details, files=written)

    def _export(self, corpus: Corpus, held_out: "HeldOut") -> dict[int, Path]:
        """A file's name holds a digest of what it was made from, so no other model replaces it."""
        if self.arpa_dir is None:
            return {}
        from .arpa import ArpaWriter

        writer = ArpaWriter(held_out, max(self.orders))
        identity = self.identify(corpus)
        texts = corpus.split("train").sha256, corpus.alphabet.name
        made_from = texts, identity.revision, identity.fingerprints
        folder = Path(str(self.arpa_dir)).expanduser().absolute()
        files = {}
        for order in self.orders:
            stem = file_stem([corpus.name, self.unit, order, digest(made_from)[:8]])
            files[order] = folder / f"{stem}.arpa"
            with write_atomically(files[order]) as file:
                writer.write(order, file)
        return files
