"""Shannon's F_word."""

import string
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from entrolab.corpora import Corpus, CountTable
from entrolab.corpora.alphabets import Alphabet
from entrolab.errors import EntrolabError
from entrolab.estimator import SPEED_ONLY, Context, Estimate, Identity

from .entropy import Spectrum, plug_in
from .shannon import Shannon

MAX_ZIPF_EXPONENT = 64  # Steeper than any counts that fit in 64 bits.


@dataclass(frozen=True)
class ShannonWord:
    """The entropy of single words, −Σ p log2 p, spread over the text's characters.

    From Shannon (1951). One row takes p from the words' counts. The other takes it, as he did, from
    Zipf's law p_n = k / n^s, here fitted by maximum likelihood; that can only be higher. Under
    `shannon26` the words are those of `shannon27`, and the spaces are left out of the count of
    characters. Like F_N it is the text's own statistic, and biased low.
    """

    split: str = "auto"
    threads: int | None = field(default=None, metadata=SPEED_ONLY)

    def identify(self, corpus: Corpus | CountTable) -> Identity:
        spaced = self._with_spaces(corpus)
        words = spaced if isinstance(spaced, CountTable) else spaced.split(self.split)
        return Identity("shannon_word", 2, fingerprints={"words": words.sha256})

    def estimate_counts(self, table: CountTable, context: Context) -> Iterator[Estimate]:
        return self.estimate(table, context)

    def estimate(self, corpus: Corpus | CountTable, context: Context) -> Iterator[Estimate]:
        spaced = self._with_spaces(corpus)
        n_words, [(words, _)] = Shannon("word", 1, self.split).spectra(spaced, context)
        n_letters, n_spaces = _count_letters(spaced, self.split)
        constant, exponent = fit_zipf(words)
        fit = {"zipf_constant": constant, "zipf_exponent": exponent}
        for model, entropy, own in (
            ("word counts", plug_in(words, np.log2), {}),
            ("Zipf fit", zipf_entropy(constant, exponent, words.n_distinct), fit),
        ):
            bits = entropy * n_words
            details = own | {
                "n_distinct": words.n_distinct,
                "bits_per_letter": bits / n_letters if n_letters else None,
                "bits_per_letter_or_space": bits / (n_letters + n_spaces),
            }
            yield Estimate("in_sample", "word", n_words, None, bits, model=model, details=details)

    def _with_spaces(self, corpus: Corpus | CountTable) -> Corpus | CountTable:
        if corpus.alphabet.has_words:
            return corpus
        if (
            isinstance(corpus, Corpus)
            and self.split != "all"
            and (self.split not in corpus.sources or corpus.train_share < 1)
        ):
            raise EntrolabError(
                "Under shannon26 a cut can fall inside a word. Use estimator.split=all."
            )
        return replace(corpus, alphabet=Alphabet("shannon27"))


def _count_letters(corpus: Corpus | CountTable, split: str) -> tuple[int, int]:
    """Count the characters that are not whitespace, and one space for each word."""
    if isinstance(corpus, CountTable):
        _, n_chars, n_words = corpus.grams.sizes(has_spaces=True)
        return n_chars - n_words, n_words
    text = corpus.split(split)
    n_blank = sum(text.data.count(byte) for byte in string.whitespace.encode())
    _, n_chars, n_words = corpus.sizes(split)[:, 0].tolist()
    return n_chars - n_blank, n_words


def zipf_entropy(constant: float, exponent: float, n_ranks: int) -> float:
    """Return it in bits, whether or not the probabilities sum to 1. Shannon's did not."""
    shares = constant / np.arange(1.0, n_ranks + 1) ** exponent
    return float(0.0 - shares @ np.log2(shares))


def fit_zipf(words: Spectrum) -> tuple[float, float]:
    """Return the maximum-likelihood k and s: those at which the law's mean ln n is the text's."""
    from scipy.optimize import brentq

    counts = np.repeat(words.counts, words.n_types)[::-1]
    logs = np.log(np.arange(1.0, len(counts) + 1))
    wanted = counts @ logs / words.n_occurrences

    def excess(exponent: float) -> float:
        return float(np.average(logs, weights=np.exp(-exponent * logs)) - wanted)

    is_flat = excess(0) <= 1e-12
    exponent = 0.0 if is_flat else brentq(excess, 0, MAX_ZIPF_EXPONENT, xtol=1e-12)
    return float(1 / np.exp(-exponent * logs).sum()), exponent
