"""Shannon's F_N."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from entrolab.corpora import Corpus, CountTable
from entrolab.errors import EntrolabError, require_choice, require_whole
from entrolab.estimator import SELECTS_ROWS, SPEED_ONLY, Context, Estimate, Identity, TableColumn

from .entropy import CORRECTIONS, Spectrum, conditional_entropy
from .limits import SCORING_BYTES, index_bytes, require_capacity
from .settings import DEFAULT_TOKENIZER, MAX_ORDER, ngram_identity, read_units, require_unit

UNDERSAMPLED_SINGLETON_SHARE = 0.01
FEWEST_ITEMS_WITH_RARE_ONES = 1000


@dataclass(frozen=True)
class Shannon:
    """F_N = −Σ p(b, j) log2 p(j | b), over the N-grams (b, j) that lie within one document.

    From Shannon (1951), "Prediction and Entropy of Printed English". F_0 is log2 of the number of
    distinct symbols. The probabilities are the text's own frequencies, so F_N is biased low, and
    falls to 0 once most N-grams occur only once. A `correction` puts that off, and does not
    prevent it. It is not a bound.
    """

    unit: str = "char"
    max_order: int = field(default=5, metadata=SELECTS_ROWS)
    split: str = "auto"
    tokenizer: str = DEFAULT_TOKENIZER
    correction: str | None = None
    threads: int | None = field(default=None, metadata=SPEED_ONLY)

    def __post_init__(self) -> None:
        require_unit(self.unit)
        require_whole("estimator.max_order", self.max_order, 0, MAX_ORDER)
        if self.correction is not None:
            require_choice("estimator.correction", self.correction, CORRECTIONS)

    def identify(self, corpus: Corpus | CountTable) -> Identity:
        return ngram_identity("shannon", self.unit, self.tokenizer)

    def estimate(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        return self._rows(*self.spectra(corpus, context))

    def estimate_counts(self, table: CountTable, context: Context) -> Iterator[Estimate]:
        """A table of words with no rare ones has been cut off, as Google's are below 40."""
        counts = table.grams.counts
        is_cut_off = (
            self.unit == "word" and len(counts) >= FEWEST_ITEMS_WITH_RARE_ONES and counts.min() > 1
        )
        rows = self._rows(*self.spectra(table, context))
        return (replace(row, undersampled=True) for row in rows) if is_cut_off else rows

    def table_columns(self) -> list[TableColumn]:
        return [TableColumn("redundancy", "redundancy", 3)]

    def _rows(
        self, n_units: int, by_order: Iterator[tuple[Spectrum, Spectrum]]
    ) -> Iterator[Estimate]:
        for order, (grams, contexts) in enumerate(by_order, 1):
            if order == 1:
                f_0 = math.log2(n_symbols := grams.n_distinct)
                yield self._row(0, f_0, f_0, grams, n_units)
            if order <= self.max_order:
                f_n = conditional_entropy(grams, contexts, self.correction, n_symbols, order)
                yield self._row(order, f_n, f_0, grams, n_units)

    def spectra(
        self, corpus: Corpus | CountTable, context: Context
    ) -> tuple[int, Iterator[tuple[Spectrum, Spectrum]]]:
        """Return the number of units, and for each N from 1 the N-grams and their contexts."""
        depth = max(1, self.max_order)
        if isinstance(corpus, CountTable):
            from .table_spectra import table_spectra

            if self.unit == "word":
                corpus.alphabet.require_words()
            return table_spectra(corpus.grams, self.unit, corpus.alphabet.has_words, depth)

        from .index.suffixes import build_index
        from .spectra import spectra

        costs = {self.split: index_bytes(self.unit, self.max_order)}
        require_capacity(
            corpus, self.unit, costs, "Measure a part of it, such as estimator.split=test."
        )
        index = build_index(
            read_units(corpus, [self.split], self.unit, self.tokenizer, context).symbols,
            depth,
            context,
            need_positions=False,
        )
        n_units = int(index.lengths.sum())
        if not n_units:
            raise EntrolabError(f"{corpus.name} holds only whitespace, and so no words.")
        return n_units, spectra(index, context)

    def spans(self, corpus: Corpus, context: Context) -> Iterator[Estimate]:
        """Yield each symbol's surprisal by the text's own N-gram frequencies."""
        from .in_sample import in_sample_spans

        if self.correction:
            raise EntrolabError("A corrected F_N is no sum over symbols. Leave out the correction.")
        require_whole("For surprisal, estimator.max_order", self.max_order, 1)
        require_capacity(corpus, self.unit, {self.split: SCORING_BYTES}, "Use a shorter text.")
        units = read_units(corpus, [self.split], self.unit, self.tokenizer, context)
        spans = in_sample_spans(corpus, self.split, self.unit, units, self.max_order, context)
        yield Estimate("in_sample", self.unit, len(spans.ends), spans, order=self.max_order)

    def _row(
        self, order: int, entropy: float, f_0: float, grams: Spectrum, n_units: int
    ) -> Estimate:
        share = grams.n_singletons / grams.n_occurrences if grams.n_occurrences else 1.0
        details = {
            "n_distinct": grams.n_distinct,
            "singleton_share": share,
            "redundancy": 1 - entropy / f_0 if f_0 else None,
        }
        bits = entropy * n_units
        return Estimate(
            "in_sample",
            self.unit,
            n_units,
            None,
            bits,
            order=order,
            details=details,
            context_units=float(order - 1) if order else None,
            undersampled=share > UNDERSAMPLED_SINGLETON_SHARE,
        )
