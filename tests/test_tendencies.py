from collections import Counter
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ks_2samp
from texts import corpus_of, prose

import entrolab
from entrolab import Corpus, Text


def lines(n_words, seed):
    return prose(n_words, seed).removesuffix("end\n").strip().split("\n")


def table(first, second, **options):
    found = entrolab.tendencies(corpus_of(all=first), corpus_of(all=second), **options)
    return found.table.set_index("distribution")


def test_distances_equal_their_definitions():
    sides = lines(900, 1), lines(500, 2)
    stop_words = [word for word, _ in Counter(prose(900).split()).most_common(5)]
    found = table(*sides, stop_words=[word.upper() for word in stop_words], permutations=1).distance
    documents = [[line.split() for line in side] for side in sides]
    a, b = (Counter(word for words in side for word in words) for side in documents)
    shares = [sorted((c / own.total() for c in own.values()), reverse=True) for own in (a, b)]
    by_rank = np.cumsum([p - q for p, q in zip_longest(*shares, fillvalue=0)])
    assert found.rank_frequency == pytest.approx(np.abs(by_rank).max())
    assert found.unigram == pytest.approx(
        sum(abs(a[w] / a.total() - b[w] / b.total()) for w in a | b) / 2
    )
    assert found.length == pytest.approx(ks_2samp(*([*map(len, d)] for d in documents)).statistic)
    stops = ([np.isin(words, stop_words).mean() for words in side] for side in documents)
    assert found.stop_words == pytest.approx(ks_2samp(*stops).statistic)


def test_repetition_shows_in_type_token_growth_and_not_in_length():
    found = table(["A b, c d."] * 20, ["a a a a"] * 20, permutations=99)
    assert found.distance.type_token == pytest.approx(1 - 1 / 4)
    assert (found.p_value.type_token, found.p_value.length) == (0.01, 1)


def test_p_values_are_uniform_when_the_source_is_the_same():
    p_values = np.array(
        [
            table(lines(300, 2 * i), lines(600, 2 * i + 1), permutations=19).p_value
            for i in range(60)
        ]
    )
    assert (p_values <= 0.05).mean() < 0.1
    assert p_values.mean(axis=0) == pytest.approx([0.55] * 5, abs=0.15)


def test_the_command_compares_a_models_samples_with_a_file(run, tiny_model):
    Path("book.txt").write_text("\n\n".join(lines(900, 1)))
    words = ["corpus=file", "corpus.path=book.txt", "--permutations", 99, "--plot", "t.png"]
    status, out, err = run(
        "tendencies", *words, "--against", "corpus=samples", f"corpus.model={tiny_model}"
    )
    assert status == 0, err
    assert "samples of" in out
    assert "up to" in out
    assert next(line for line in out.splitlines() if "unigram" in line).endswith("0.0100")
    assert Path("t.png").stat().st_size > 10_000


def test_samples_are_seeded_and_follow_the_model(tmp_path):
    import tiny_models

    def fix_the_odds(network):
        network.lm_head.weight.zero_()
        network.lm_head.bias.fill_(-50)
        network.lm_head.bias[[*b"ab"]] = network.lm_head.bias.new_tensor([3, 1]).log()

    model = tiny_models.save(tmp_path, "phi", edit=fix_the_odds)
    first, again, other = (
        entrolab.load_corpus("samples", model=model, n_documents=128, seed=s).split("all").data
        for s in (0, 0, 1)
    )
    assert first == again != other
    assert first.count(b"a") / len(first) == pytest.approx(0.75, abs=0.03)


def test_a_few_long_documents_are_divided_into_paragraphs():
    paragraphs = lines(600, 1)
    halves = ["\n\n".join(paragraphs[:9]), "\n\n".join(paragraphs[9:])]
    assert table(halves, paragraphs, permutations=1).distance.tolist() == [0] * 5


def test_cutting_documents_off_is_no_difference_in_length():
    whole = [["word"] * n for n in range(1, 200)]
    cut = Text.of(
        [" ".join(words[:30]).encode() for words in whole],
        {"truncated": [len(words) > 30 for words in whole]},
    )
    first = entrolab.load_corpus([" ".join(words) for words in whole])
    table = entrolab.tendencies(first, Corpus("cut", {"all": lambda: cut})).table
    [row] = table.query("distribution == 'length'").itertuples()
    assert (row.distance, row.p_value) == (0, 1)
    assert "up to 30 words" in row.measure
