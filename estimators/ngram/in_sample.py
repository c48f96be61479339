"""The terms of F_N, symbol by symbol."""

import numpy as np

from entrolab.arrays import Floats, Ints
from entrolab.corpora import Corpus
from entrolab.corpora.text import Text
from entrolab.estimator import Context, Spans

from .index.suffixes import Index, build_index
from .symbols.strings import BOUNDARY
from .symbols.units import Units


def in_sample_spans(
    corpus: Corpus, split: str, unit: str, units: Units, order: int, context: Context
) -> Spans:
    """A symbol too near its document's start for a whole N-gram takes the longest that it has."""
    text, index = corpus.split(split), build_index(units.symbols, order, context)
    is_symbol = units.symbols != BOUNDARY
    opens = ~is_symbol[index.positions.astype(np.int64) - 1]
    bits = np.zeros(len(units.symbols))
    for n in range(1, order + 1):
        whole = (index.suffix_length >= n) & is_symbol[index.positions]
        wanted = whole if n == order else whole & opens
        ratio = _group_sizes(index, n - 1, whole)[wanted] / _group_sizes(index, n, whole)[wanted]
        bits[index.positions[wanted].astype(np.int64) + n - 1] = np.log2(ratio)
    if units.tokens is not None:
        return Spans(text, units.tokens.ends, bits[is_symbol])
    if unit == "word":
        return _word_spans(text, corpus.line_end_is_word, bits[is_symbol])
    return Spans(
        text, np.cumsum(units.vocabulary.lengths[units.symbols[is_symbol]]), bits[is_symbol]
    )


def _group_sizes(index: Index, length: int, counted: Ints) -> Floats:
    """By rank: how many counted suffixes begin with the same `length` symbols."""
    group = np.cumsum(index.lcp[:-1] < length)
    return np.bincount(group, counted)[group].astype(np.float64)


def _word_spans(text: Text, line_end_is_word: bool, bits: Floats) -> Spans:
    """F_N of words charges nothing for whitespace, so a document's last run is a free span."""
    ends = text.words()[1]
    if line_end_is_word:
        ends = np.union1d(ends, np.flatnonzero(text.array == 0x0A) + 1)
    rest = np.setdiff1d(text.edges[1:], ends)
    at = np.searchsorted(ends, rest)
    return Spans(text, np.insert(ends, at, rest), np.insert(bits, at, 0.0))
