"""Two texts' tendencies, as a table that can also be drawn."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from entrolab.analysis.tendencies import Tendencies, compare_tendencies
from entrolab.corpora import Corpus

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class TendenciesReport(Tendencies):
    def plot(self) -> "Figure":
        from entrolab.reports.distributions import distributions

        return distributions(self.pool, self.is_first, self.names)


def tendencies(
    first: Corpus,
    second: Corpus,
    splits: tuple[str, str] = ("all", "all"),
    stop_words: Sequence[str] | None = None,
    permutations: int = 999,
    seed: int = 0,
) -> TendenciesReport:
    """Compare two texts' words, as Meister and Cotterell (2021) compare samples with a corpus."""
    found = compare_tendencies(first, second, splits, stop_words, permutations, seed)
    return TendenciesReport(found.table, found.names, found.pool, found.is_first)
