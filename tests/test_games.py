import math
from contextlib import suppress
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.stats import ttest_1samp
from texts import corpus_of, prose

import entrolab
from entrolab import EntrolabError
from entrolab.estimators import Gambling, Guessing

ENGLISH = entrolab.load_corpus("pydocs", "shannon27")
SHANNONS_PERCENTS = {
    1: "18.2 10.7 8.6 6.7 6.5 5.8 5.6 5.2 5.0 4.3 3.1 2.8 2.4 2.3 2.1 2.0 1.6 1.6 1.6 1.3 1.2 "
    ".8 .3 .1 .1 .1 .1",
    2: "29.2 14.8 10.0 8.6 7.1 5.5 4.5 3.6 3.0 2.6 2.2 1.9 1.5 1.2 1.0 .9 .7 .5 .4 .3 .2 .1 .1",
}


def from_sheet(folder, kind, content):
    (path := folder / "sheet.csv").write_bytes(content.encode())
    return entrolab.estimate(ENGLISH, Guessing(ranks=path) if kind == "rank" else Gambling(path))


def test_shannons_table_gives_his_printed_bounds(tmp_path):
    lines = [
        f"{n},{rank},{percent}\n"
        for n, percents in SHANNONS_PERCENTS.items()
        for rank, percent in enumerate(percents.split(), 1)
    ]
    rows = from_sheet(tmp_path, "rank", "N,rank,percent\n" + "".join(lines))
    assert rows.order.tolist() == [1, 2]
    assert rows.bits_per_char.tolist() == pytest.approx([4.03, 3.42], abs=0.1)
    assert rows.ideal_player_lower_bound.tolist() == pytest.approx([3.19, 2.50], abs=0.1)
    assert set(rows.kind) == {"human"}


@pytest.mark.parametrize(
    "content",
    ["rank\n1\n1\n2\n4\n", "\ufeffTrial run;\r\n;\r\nRANK;Count\r\n1;2\r\n;\r\n2,0;1\r\n4;1\r\n"],
)
def test_ranks_by_arithmetic(tmp_path, content):
    [row] = from_sheet(tmp_path, "rank", content).itertuples()
    assert (row.bits_per_char, row.top1_accuracy, row.n_trials) == pytest.approx((1.5, 0.5, 4))
    assert row.mean_reciprocal_rank == pytest.approx((1 + 1 + 1 / 2 + 1 / 4) / 4)
    assert row.ideal_player_lower_bound == pytest.approx(3 * math.log2(3) / 4)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=12))
@example([1, 1, 3, 3, 3, 3])
def test_the_lower_bound_is_never_above_the_upper(tmp_path, ranks):
    [row] = from_sheet(tmp_path, "rank", "\n".join(map(str, ["rank", *ranks]))).itertuples()
    assert row.ideal_player_lower_bound <= row.bits_per_char + 1e-12


@pytest.mark.parametrize("content", ["bet\n0.5\n0.25\n.125\n", "Bet;x\n50%\n0,25\n12,5 %\n"])
def test_bets_give_cover_and_kings_formula(tmp_path, content):
    [row] = from_sheet(tmp_path, "bet", content).itertuples()
    capital = 27**3 / 64
    assert row.bits_per_char == pytest.approx((1 - math.log(capital, 27) / 3) * math.log2(27))
    assert row.log2_capital == pytest.approx(math.log2(capital))


@pytest.mark.parametrize(
    ("kind", "cell"),
    [("rank", "0"), ("rank", "28"), ("rank", "1.5"), ("bet", "0"), ("bet", "40"), ("bet", "nan")],
)
def test_an_impossible_answer_is_named_with_its_line(tmp_path, kind, cell):
    with pytest.raises(EntrolabError, match=f"Line 3 .*{cell}"):
        from_sheet(tmp_path, kind, f"{kind}\n1\n{cell}\n")


def test_trials_are_grouped_by_context_length_however_it_is_headed(tmp_path):
    rows = from_sheet(tmp_path, "rank", "Context Length,Rank\n0,1\n0,2\n9,1\n")
    assert (rows.order.tolist(), rows.bits_per_char.tolist()) == ([1, 10], [1, 0])


def test_a_few_trials_are_marked_and_many_get_students_interval(tmp_path):
    [few] = from_sheet(tmp_path, "rank", "rank\n2\n20\n").itertuples()
    assert few.undersampled
    assert math.isnan(few.ci_low)
    [many] = from_sheet(tmp_path, "rank", "rank,count\n1,50\n2,25\n3,25\n").itertuples()
    expected = ttest_1samp([1] * 50 + [2] * 50, 0).confidence_interval()
    assert (many.ci_low, many.ci_high) == pytest.approx(expected)
    assert not many.undersampled


CELLS = st.sampled_from(["1", "2", "0", "0.5", "", "1e999", "9" * 30, '"', "%", "é", "-1", "1,5"])
HEADERS = st.lists(st.sampled_from(["count", "percent", "n", "context_length", "x"]), max_size=2)


@given(st.sampled_from(["rank", "bet"]), HEADERS, st.lists(st.lists(CELLS, max_size=3), max_size=4))
def test_any_sheet_gives_an_entropy_or_a_message(tmp_path, kind, header, rows):
    with suppress(EntrolabError):
        found = from_sheet(tmp_path, kind, "\n".join(map(";".join, [[kind, *header], *rows])))
        assert found.bits_per_char.between(0, 5).all()


@pytest.mark.parametrize("order", [1, 2, 4])
def test_the_model_player_guesses_as_a_naive_model_would(order):
    train, test = prose(500), prose(60, seed=1)
    symbols = sorted(set(train))
    model, marked, ranks = (
        naive.KneserNey([train], order, len(symbols) + 1),
        [naive.START, *test],
        [],
    )
    for i in range(1, len(marked)):
        context = tuple(marked[max(0, i - order + 1) : i])
        guesses = sorted(symbols, key=lambda s: -round(model.probability(context, s), 12))
        ranks.append(guesses.index(marked[i]) + 1)
    [row] = entrolab.estimate(corpus_of(train=train, test=test), Guessing(order)).itertuples()
    assert row.mean_reciprocal_rank == pytest.approx(np.mean(1 / np.array(ranks)))
    assert row.bits_per_unit == pytest.approx(naive.f_n([ranks], 1))
    assert row.bits_per_char > row.bits_per_unit


@pytest.fixture
def play(run, monkeypatch):
    """The text is all a's. The player types these lines, and then presses Ctrl-C."""
    Path("a.txt").write_text("a" * 500)

    def call(game, *lines, more=()):
        left = list(lines)

        def typed(_):
            if not left:
                raise KeyboardInterrupt
            return left.pop(0)

        monkeypatch.setattr("builtins.input", typed)
        return run("play", game, "corpus=file", "corpus.test=a.txt", "--trials", 4, *more)

    return call


def test_a_game_is_saved_after_each_answer_and_resumes_into_one_row(play):
    assert play("guessing", "a", "E", "e?A", "x y")[0] == 0
    assert pd.read_csv("ranks.csv")["rank"].fillna(0).tolist() == [1, 2, 0]
    assert entrolab.load_results().bits_per_char.tolist() == [1]
    assert "human" in play("guessing", "a", "ab", "unread")[1]
    assert pd.read_csv("ranks.csv")["rank"].tolist() == [1, 2, 4, 1]
    [row] = entrolab.load_results().query("status == 'ok'").itertuples()
    assert (row.kind, row.order, row.bits_per_char) == ("human", 100, 1.5)


def test_gambling_spreads_what_is_left_and_refuses_ruin(play):
    _, out, _ = play("gambling", "a 100", "a fifty", "a 50", "b 20 _ 30", "")
    assert "ruined" in out
    assert pd.read_csv("bets.csv").bet.tolist() == pytest.approx([0.5, 0.5 / 25, 1 / 27])
    assert entrolab.load_results().bits_per_char[0] == pytest.approx(math.log2(2 * 50 * 27) / 3)


def test_another_file_is_never_overwritten(play):
    Path("mine.csv").write_text("rank\n3\n")
    status, _, err = play("guessing", "a", more=["--sheet", "mine.csv"])
    assert (status, Path("mine.csv").read_text()) == (2, "rank\n3\n")
    assert "--sheet" in err
