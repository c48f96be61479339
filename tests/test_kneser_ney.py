import math
import random

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from texts import corpus_of, estimates, prose

import entrolab
from entrolab import EntrolabError
from entrolab.estimators import KneserNey

documents = st.lists(st.text("ab c\né", min_size=1, max_size=150), min_size=1, max_size=4)


def row(train, test, **settings):
    return entrolab.estimate(corpus_of(train=train, test=test), KneserNey(**settings)).iloc[0]


def naive_bits(train, test, unit, order):
    split = {
        "byte": lambda documents: [d.encode() for d in documents],
        "char": list,
        "word": lambda documents: naive.sentences([d.encode() for d in documents]),
    }[unit]
    n_symbols = 256 if unit == "byte" else len({s for seq in split(train) for s in seq}) + 1
    return naive.KneserNey(split(train), order, n_symbols).bits(split(test))


@given(
    train=documents,
    test=documents,
    unit=st.sampled_from(["byte", "char", "word"]),
    orders=st.sampled_from([[1], [2], [1, 3, 4], [12], [2, 66]]),
    threads=st.integers(1, 3),
)
def test_equals_a_naive_model(train, test, unit, orders, threads):
    found = estimates(corpus_of(train=train, test=test), KneserNey(unit, orders), threads)
    assert [estimate.order for estimate in found] == orders
    for estimate in found:
        expected = naive_bits(train, test, unit, estimate.order)
        assert estimate.n_units == len(expected)
        assert estimate.bits - estimate.side_bits == pytest.approx(sum(expected), rel=1e-9)


@pytest.mark.parametrize("unit", ["byte", "word"])
def test_equals_a_naive_model_where_discounts_are_estimated(unit):
    train, test = [prose(12_000)], [prose(300, seed=1)]
    found = row(train, test, unit=unit, orders=5 if unit == "byte" else 3)
    assert str(found.order) not in found.discount_fallbacks
    expected = sum(naive_bits(train, test, unit, found.order))
    assert found.bits - found.side_bits == pytest.approx(expected, rel=1e-9)


def test_side_bits_are_spelling_plus_whitespace():
    speller = naive.KneserNey([[*word, naive.END] for word in (b"ab", b"ba")], 4, 257)
    spacer = naive.KneserNey([[*run, naive.END] for run in (b"", b" ", b"\n")], 4, 257)
    # Seen: 1 empty start, 2 single spaces, 1 line feed. Each place has d + 1 = 2 for the unseen.
    whitespace = -math.log2(1 / 3 * 2 / 4 * 1 / 3) + sum(spacer.bits([[*b"\t", naive.END]]))
    expected = whitespace + sum(speller.bits([[*b"abc", naive.END]]))
    assert row("ab ba ab\n", "ab\tabc\n", unit="word", orders=2).side_bits == pytest.approx(
        expected
    )


def test_unknown_words_pay_for_their_spelling():
    short, long = (row("a b", word, unit="word", orders=2) for word in ("x", "x" * 1000))
    assert long.bits > short.bits + 1000
    assert long.perplexity == pytest.approx(short.perplexity)


def test_less_training_text_does_not_win():
    test = prose(2000, seed=1)
    little, much = (row(prose(n), test, unit="word", orders=2) for n in (30, 20_000))
    assert little.perplexity < much.perplexity
    assert little.bits > much.bits


@pytest.mark.parametrize("unit", ["byte", "char", "word"])
def test_an_unseen_symbol_is_finite_and_dearer(unit):
    assert row("a b", "a b ", unit=unit).bits < row("a b", "a c ", unit=unit).bits < math.inf


def test_discounts_fall_back_and_say_so():
    assert row("a b", "b a", unit="word", orders=2).discount_fallbacks == "1,2"


def test_reserved_names_are_ordinary_words():
    found = row("a <unk> b <s> </s>\n", "a <unk> b <s>\n", unit="word", orders=2)
    plain = row("a unk b s e\n", "a unk b s\n", unit="word", orders=2)
    assert (found.n_words, found.n_units, found.n_unknown) == (4, 5, 0)
    assert found.bits == pytest.approx(plain.bits)


def test_a_closed_alphabet_spreads_the_floor_over_its_own_symbols(tmp_path):
    (tmp_path / "train").write_text("aab")
    (tmp_path / "test").write_text("z")
    corpus = entrolab.load_corpus(
        train=tmp_path / "train", test=tmp_path / "test", alphabet="shannon27"
    )
    found = entrolab.estimate(corpus, KneserNey(orders=1)).iloc[0]
    assert (found.bits, found.side_bits) == (pytest.approx(-math.log2((1 + 0.5) / 3 / 27)), 0)


@pytest.mark.parametrize("unit", ["byte", "char", "word"])
def test_random_bytes_never_beat_eight_bits(unit):
    draw = random.Random(0)
    train = prose(9000) if unit == "word" else draw.randbytes(50_000)
    corpus = corpus_of(train=train, test=draw.randbytes(20_000))
    assert entrolab.estimate(corpus, KneserNey(unit, [1, 2, 5])).bits_per_byte.min() >= 8


def test_a_very_high_order_does_not_underflow():
    found = row("a" * 3000 + "b", "a" * 2500 + "c", unit="byte", orders=2000)
    assert np.isfinite(found.bits)


@pytest.mark.parametrize("split", ["train", "test"])
def test_refuses_its_training_text(split):
    with pytest.raises(EntrolabError, match="same text"):
        row("a b c", "a b c", split=split)


def test_overlap_with_the_training_text_is_measured():
    train = prose(3000).encode()
    assert row(train, train[100:740] + bytes(640)).train_overlap == 0.5


@pytest.mark.parametrize(
    ("unit", "column", "tolerance", "expected"),
    [  # From KenLM's lmplz and query. On bytes its floor differs from a closed alphabet's.
        (
            "word",
            "perplexity",
            1e-5,
            {2: 263.9598, 3: 226.0510, 4: 221.3441, 5: 220.1386, 6: 219.8230},
        ),
        ("byte", "bits_per_byte", 1e-3, {5: 1.8228, 8: 1.6025, 10: 1.5842}),
    ],
)
def test_wikitext2_reference_values(data, unit, column, tolerance, expected):
    data("wikitext-2/wiki.train.tokens")
    rows = entrolab.estimate(entrolab.load_corpus("wikitext2"), KneserNey(unit, list(expected)))
    assert rows.set_index("order")[column].to_dict() == pytest.approx(expected, rel=tolerance)
    assert set(rows.n_words) == {245_569}
