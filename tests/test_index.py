import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entrolab import Context, Text
from entrolab.estimators.ngram.index import suffixes as index
from entrolab.estimators.ngram.symbols import units
from entrolab.estimators.overlap import train_overlap


def suffix(symbols, position, depth):
    rest = symbols[position + 1 : position + depth]
    return (symbols[position], *rest[: rest.index(0) if 0 in rest else None])


@given(
    sequences=st.lists(st.lists(st.integers(1, 3), max_size=90), min_size=1, max_size=5),
    scale=st.sampled_from([1, 9, 85, 20_000, 700_000]),
    depth=st.sampled_from([1, 2, 3, 9, 30, 64, 65]),
    range_size=st.sampled_from([2, 16, 1 << 15]),
    threads=st.integers(1, 3),
)
def test_index_equals_sorted_suffixes(sequences, scale, depth, range_size, threads):
    symbols = [symbol * scale for sequence in sequences for symbol in (0, *sequence)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index, "RANGE_SUFFIXES", range_size)
        found = index.build_index(np.array(symbols, np.uint32), depth, Context(threads))
    suffixes = [suffix(symbols, position, depth) for position in found.positions.tolist()]
    common = [
        max(n for n in range(min(len(a), len(b)) + 1) if a[:n] == b[:n])
        for a, b in zip([(), *suffixes], [*suffixes, ()], strict=True)
    ]
    assert sorted(found.positions) == list(range(len(symbols)))
    assert suffixes == sorted(suffixes)
    assert found.suffix_length.tolist() == [len(s) for s in suffixes]
    assert found.lcp.tolist() == common


PIECES = [b" ", b"\n", b"\t", b"\r", b"\0", b"a", b"b", b"abcdefgh", "é".encode(), b"\x80"]
documents = st.lists(st.lists(st.sampled_from(PIECES), min_size=1).map(b"".join), min_size=1)


@given(documents, st.integers(1, 7))
def test_words_and_gaps_spell_the_text(documents, threads):
    text = Text.of(documents)
    found = units.sentence_units([text], Context(threads))
    words = found.vocabulary.take(found.symbols).to_list()
    gaps = found.gaps.vocabulary.take(found.gaps.symbols).to_list()
    assert b"".join(gap + word for gap, word in zip(gaps, words, strict=True)) == text.data
    assert [w for w in words if w] == [word for d in documents for word in d.split()]
    assert len(found.vocabulary) == 2 + len({w for w in words if w})


LINES = st.lists(st.text("ab\n", min_size=1, max_size=90).map(str.encode), min_size=1, max_size=4)


@given(LINES, LINES, st.integers(0, 200))
def test_overlap_equals_substring_search(train, other, start):
    def lines(documents):
        return [line for document in documents for line in document.splitlines(keepends=True)]

    joined = b"".join(train)
    test = [*other, joined[start:] + b"a", *train[:1]]
    known = {line.removesuffix(b"\n") for line in lines(train)}
    repeated = [line.removesuffix(b"\n") in known for line in lines(test) for _ in line]
    data = b"".join(test)
    width = min(64, len(data))
    for at in [*range(0, len(data) - width + 1, width), len(data) - width]:
        if data[at : at + width] in joined:
            repeated[at : at + width] = [True] * width
    assert train_overlap(Text.of(train), Text.of(test), Context(3)) == np.mean(repeated)
