"""Counts of counts for each order, from a table of counts instead of a text."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from entrolab.arrays import Ints
from entrolab.corpora.counts import Grams
from entrolab.corpora.readers.count_files import characters
from entrolab.errors import EntrolabError

from .entropy import Spectrum

Spectra = Iterator[tuple[Spectrum, Spectrum]]


def table_spectra(grams: Grams, unit: str, has_spaces: bool, max_order: int) -> tuple[int, Spectra]:
    """The number of units in the text that was counted, and the spectra as far as they go."""
    if unit == ("word" if grams.of_words else "char"):
        return int(grams.symbol_counts.sum()), _of_rows(grams, max_order)
    if unit != "char":
        units = "unit=word or unit=char" if grams.of_words else "unit=char"
        raise EntrolabError(f"This table of counts can give only {units}, not {unit}.")
    words, counts = grams.vocabulary.filter(grams.symbol_counts > 0), grams.symbol_counts
    if has_spaces:
        words = pc.replace_substring_regex(words, "$", " ")
    spelled = Grams.of(characters(words), counts[counts > 0], of_words=False)
    return int(spelled.counts @ spelled.lengths), _of_spellings(spelled, has_spaces, max_order)


def _of_rows(grams: Grams, max_order: int) -> Spectra:
    """Order N comes from the shortest rows with at least N symbols: from their last N."""
    order = 1
    for length in np.unique(grams.lengths):
        rows = grams.lengths == length
        ends, counts = grams.edges[1:][rows], grams.counts[rows]
        contexts = np.zeros(len(ends), np.int32)
        for n in range(1, min(length, max_order) + 1):
            if n > 1:
                contexts = _numbered(contexts, grams.symbols[ends - n])
            if n == order:
                yield _spectra(contexts, grams.symbols[ends - 1], counts)
                order += 1


def _of_spellings(words: Grams, has_spaces: bool, max_order: int) -> Spectra:
    """Letters from word counts, as Shannon had them.

    With spaces, successive words are taken as independent, so a context stops at the space before
    its word. Without, the N-grams are those that lie within a word.
    """
    places = np.arange(len(words.symbols))
    depths = places - np.repeat(words.edges[:-1], words.lengths)
    counts, contexts = np.repeat(words.counts, words.lengths), np.zeros(len(places), np.int32)
    for n in range(min(max_order, int(words.lengths.max()) + has_spaces)):
        if not has_spaces:
            places, depths, counts, contexts = (
                array[depths >= n] for array in (places, depths, counts, contexts)
            )
        if n:
            contexts = _numbered(contexts, np.where(depths >= n, words.symbols[places - n] + 1, 0))
        yield _spectra(contexts, words.symbols[places], counts)


def _numbered(first: Ints, second: Ints) -> Any:
    """A number for each distinct pair."""
    return pa.array(first.astype(np.int64) << 32 | second).dictionary_encode().indices.to_numpy()


def _spectra(contexts: Ints, symbols: Ints, counts: Ints) -> tuple[Spectrum, Spectrum]:
    def spectrum(numbers: Ints) -> Spectrum:
        totals = np.bincount(numbers, counts).astype(np.int64)
        return Spectrum(*np.unique(totals[totals > 0], return_counts=True))

    return spectrum(_numbered(contexts, symbols)), spectrum(contexts)
