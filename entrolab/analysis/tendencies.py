"""Beyond perplexity: whether one text has the statistical tendencies of another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from entrolab.analysis.word_statistics import DISTANCES, Pool
from entrolab.arrays import Mask
from entrolab.corpora import Corpus
from entrolab.corpora.alphabets import Alphabet
from entrolab.corpora.documents import Division
from entrolab.errors import EntrolabError, require_whole
from entrolab.estimator import Context
from entrolab.runtime.machine import require_memory

if TYPE_CHECKING:
    import pandas as pd

FEWEST_DOCUMENTS = 5
MEMORY_FOR_EACH_BYTE = 20


@dataclass(frozen=True, eq=False, repr=False)
class Tendencies:
    table: "pd.DataFrame"
    """A distance and a p-value for each distribution."""
    names: tuple[str, str]
    pool: Pool
    is_first: Mask

    def __repr__(self) -> str:
        sizes = self.is_first.sum(), (~self.is_first).sum()
        sides = (f"{name} ({n:,} documents)" for name, n in zip(self.names, sizes, strict=True))
        table = self.table.to_string(index=False, float_format="{:.4f}".format)
        return f"{' against '.join(sides)}\n{table}"


def compare_tendencies(
    first: Corpus,
    second: Corpus,
    splits: tuple[str, str],
    stop_words: Sequence[str] | None,
    permutations: int,
    seed: int,
) -> Tendencies:
    """Return the distances between two texts' word distributions, with permutation p-values.

    The test reassigns the documents to the two sides at random. A text of very few
    documents is divided into its paragraphs.
    """
    import pandas as pd

    require_whole("permutations", permutations, 1, 10**6)
    require_whole("seed", seed, 0)
    (own, other), horizons = zip(*map(_documents, (first, second), splits), strict=True)
    measures, horizon = dict(DISTANCES), min(horizons)
    if horizon < math.inf:
        measures["length"] += f", up to {horizon} words"
    pool = Pool.of(own + other, stop_words)
    is_first = np.arange(len(pool.lengths)) < len(own)
    measure, context = pool.distances(horizon), Context()
    with context.progress("Permuting", permutations) as advance:

        def by_chance(i: int) -> list[float]:
            advance(1)
            return measure(np.random.default_rng([seed, i]).permutation(is_first))

        found, drawn = np.array(measure(is_first)), context.map(by_chance, range(permutations))
    table = {
        "distribution": list(DISTANCES),
        "measure": list(measures.values()),
        "distance": found,
        "by_chance": np.median(drawn, axis=0),
        "p_value": (1 + (np.array(drawn) >= found - 1e-12).sum(axis=0)) / (1 + permutations),
    }
    pairs = zip((first, second), splits, strict=True)
    names = [c.name if split == "all" else f"{c.name}, {split}" for c, split in pairs]
    return Tendencies(pd.DataFrame(table), (names[0], names[1]), pool, is_first)


def _documents(corpus: Corpus, split: str) -> tuple[list[bytes], float]:
    """Return the documents, and the length in words of the shortest one that was cut off."""
    text = corpus.split(split)
    require_memory(MEMORY_FOR_EACH_BYTE * len(text), "The comparison", "Use a part of the text.")
    if text.n_documents < FEWEST_DOCUMENTS:
        text = Division("paragraph", keep_gutenberg_licence=True).text([([*text.documents()], {})])
    letters = Alphabet("letters").apply(text)
    if letters:
        corpus.with_texts({"all": letters}).require_words("all")
    words = [document.strip() for document in letters.documents()]
    if len(documents := [document for document in words if document]) < FEWEST_DOCUMENTS:
        raise EntrolabError(
            f"The test needs {FEWEST_DOCUMENTS} documents or paragraphs on each side, and "
            f"{corpus.name} has {len(documents)}. Read it with documents=line or paragraph."
        )
    marked = zip(words, letters.metadata.get("truncated", ()), strict=False)
    cut_off = (len(document.split()) for document, mark in marked if document and mark is True)
    return documents, min(cut_off, default=math.inf)
