import gzip
import math
import re
from collections import Counter
from contextlib import suppress

import naive
import pytest
from hypothesis import given
from hypothesis import strategies as st
from texts import prose

import entrolab
from entrolab import EntrolabError
from entrolab.corpora.readers import count_files
from entrolab.estimators import KneserNey, Shannon, ShannonWord

COUNTS = {"the": 40, "null": 20, "NA": 10, "007": 5, "café": 5}
ENTROPY = 1.875


def f_n(path, unit="word", max_order=1, alphabet="raw", **settings):
    corpus = entrolab.load_corpus("counts", alphabet, path=path, **settings)
    return entrolab.estimate(corpus, Shannon(unit, max_order)).bits_per_unit[1:].tolist()


def entropy_of(counts):
    total = sum(counts)
    return -sum(c / total * math.log2(c / total) for c in counts if c)


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("", "{0}\t{1}\n"),
        ("", "{0} {1}\n"),
        ('"word"\t"n"\n', '"{0}"\t{1}.0\n'),
        ("", "   {1} {0}\n"),
        ("\ufeffword,count\r\n", '"{0}",{1}\r\n'),
        ("Word list;\n;\nWORD;COUNT\n", "{0};{1}\n;\n"),
    ],
)
def test_plain_tables_as_people_save_them(tmp_path, head, line):
    (path := tmp_path / "t.txt").write_bytes(
        (head + "".join(line.format(*pair) for pair in COUNTS.items())).encode()
    )
    assert f_n(path) == pytest.approx([ENTROPY])
    letters = Counter("".join(f"{word} " * count for word, count in COUNTS.items()))
    assert f_n(path, "char") == pytest.approx([entropy_of(letters.values())])


@pytest.mark.parametrize("version", [2, 3])
def test_google_shards_by_year_without_tagged_rows(tmp_path, version, monkeypatch):
    monkeypatch.setattr(count_files, "BLOCK_BYTES", 16)
    rows = {w: [(1899, 7), (1900, c - 1), (1950, 1), (1951, 3)] for w, c in COUNTS.items()}
    rows |= {tagged: [(1900, 99)] for tagged in ("the_DET", "_NOUN_", "._.")}
    for shard in range(2):
        lines = []
        for word, years in list(rows.items())[shard::2]:
            if version == 2:
                lines += [f"{word}\t{year}\t{count}\t1" for year, count in years]
            else:
                lines.append("\t".join([word, *(f"{year},{count},1" for year, count in years)]))
        (tmp_path / f"{shard}.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    assert f_n(tmp_path / "*.gz", years=[1900, 1950]) == pytest.approx([ENTROPY])
    assert f_n(tmp_path) == pytest.approx([entropy_of([c + 10 for c in COUNTS.values()])])


def test_a_table_of_n_grams_gives_the_f_n_of_its_text(tmp_path):
    words = prose(600).split()
    grams = naive.ngrams([words], 3)
    (path := tmp_path / "t.tsv").write_text(
        "".join(f"{' '.join(gram)}\t{count}\n" for gram, count in grams.items())
    )
    expected = [naive.f_n([words[3 - n :]], n) for n in (1, 2, 3)]
    assert f_n(path, max_order=5) == pytest.approx(expected)


def test_letter_f_n_from_word_counts(tmp_path):
    words = prose(600).replace("é", "e").split()
    (path := tmp_path / "t.tsv").write_text(
        "".join(f"{w}\t{c}\n" for w, c in Counter(words).items())
    )
    within = [naive.f_n(words, n) for n in (1, 2, 3)]
    assert f_n(path, "char", 3, "shannon26") == pytest.approx(within)
    spaced = [naive.f_n([" " * (n - 1) + word + " " for word in words], n) for n in (1, 2, 3)]
    assert f_n(path, "char", 3, "shannon27") == pytest.approx(spaced)
    row = entrolab.estimate(entrolab.load_corpus("counts", path=path), ShannonWord()).iloc[0]
    assert row.bits_per_letter == pytest.approx(
        naive.f_n([words], 1) * len(words) / sum(map(len, words))
    )


def test_real_tables(data):
    totals = Counter()
    for line in (path := data("counts/v2-eng-1gram-a.200k.tsv")).read_text().splitlines():
        word, year, count, _ = line.split("\t")
        if not re.search(r"_(NOUN|VERB|ADJ|ADV|PRON|DET|ADP|NUM|CONJ|PRT|X|\.)$", word):
            totals[word] += int(count) * (int(year) >= 1950)
    assert f_n(path, years=[1950, 2008]) == pytest.approx([entropy_of(totals.values())])
    pairs = dict(map(str.split, (path := data("counts/count_2l.txt")).read_text().splitlines()))
    firsts = Counter()
    for pair, count in pairs.items():
        firsts[pair[0]] += int(count)
    expected = entropy_of([*map(int, pairs.values())]) - entropy_of(firsts.values())
    assert f_n(path, "char", 2, items="letters")[1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\t1\nbb\t1,234\nccc\t5\n", "Line 2"),
        ("a\t1\nbb\t-4\nccc\t5\n", "Line 2"),
        ("ab\t1\ncd\t2\n", "corpus.items"),
        ("Just some prose.\n", "not a count table"),
        ("", "no counts"),
        ("word\tn\na\t\nbb\t1\nccc\t5\n", "Line 2"),
        ("a\tNaN\nbb\t1\nccc\t5\n", "Line 1"),
        ("a\t1\nbb\t2\nTotal\t3\n", "total of the others"),
        ("a\t1\nNew York\t2\n", "corpus.items=words"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, content, message):
    (path := tmp_path / "t.txt").write_text(content)
    with pytest.raises(EntrolabError, match=message):
        f_n(path)


def test_a_table_has_no_text_to_score(tmp_path):
    (path := tmp_path / "t.txt").write_text("a\t1\nbb\t2\n")
    with pytest.raises(EntrolabError, match="no running text"):
        entrolab.estimate(entrolab.load_corpus("counts", path=path), KneserNey())


CELLS = st.sampled_from(["a", "é b", "1", "0", "1900", "9" * 16, "x_X", '"', "", " ", "-1", "\0"])
LINES = st.builds(str.join, st.sampled_from("\t\t,; "), st.lists(CELLS, max_size=4))


@given(st.lists(LINES, max_size=6), st.sampled_from(["raw", "letters", "shannon26"]), st.booleans())
def test_any_table_gives_an_entropy_or_a_message(tmp_path, lines, alphabet, by_word):
    (path := tmp_path / "t.txt").write_text("\n".join(lines))
    with suppress(EntrolabError):
        found = f_n(path, "word" if by_word else "char", 2, alphabet, items="words")
        assert 0 <= found[0] <= 5


@pytest.mark.parametrize("delimiter", "\t,;")
def test_no_row_of_a_fully_quoted_table_is_taken_for_a_title(tmp_path, delimiter):
    lines = (f'"w{"o" * i}"{delimiter}"{100 - i}"\n' for i in range(20))
    (path := tmp_path / "counts.csv").write_text("".join(lines))
    assert entrolab.load_corpus("counts", path=path).grams.sizes(True)[2] == sum(range(81, 101))


@pytest.mark.parametrize("count", ["", "about 5000"])
def test_a_first_row_with_a_spoilt_count_is_not_taken_for_a_header(tmp_path, count):
    (path := tmp_path / "counts.tsv").write_text(f"the\t{count}\nof\t30\ntea\t7\n")
    with pytest.raises(entrolab.EntrolabError, match="Line 1 "):
        entrolab.load_corpus("counts", path=path).grams.sizes(True)
