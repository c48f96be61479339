"""By default the whole text is measured, and an estimator that learns is cross-validated."""

import json
import random
from itertools import pairwise
from pathlib import Path

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from texts import corpus_of, prose

import entrolab
from entrolab import EntrolabError, Text
from entrolab.estimators import Compressor, ContextMixing, Guessing, KenLM, KneserNey, Shannon
from entrolab.estimators.ngram.index import suffixes
from entrolab.jobs.folds import fold_edges


def test_a_compressor_measures_the_whole_book(data, run):
    import pyppmd

    book = data("samples/alice29.txt")
    _, out, _ = run("corpus=file", f"corpus.path={book}", "estimator=compressor")
    text = book.read_text().encode()
    size = len(pyppmd.compress(text, max_order=10, mem_size=1 << 28))
    assert entrolab.load_results().bits_per_char[0] == pytest.approx(8 * size / len(text), abs=1e-3)
    assert "148 kB" in out


@pytest.mark.parametrize(
    ("corpus", "estimator", "split", "kind"),
    [
        ({"path": "a"}, Shannon(), "all", "in_sample"),
        ({"path": "a"}, ContextMixing(), "all", "online"),
        ({"path": "a"}, KneserNey(), "all", "cross_validated"),
        ({"path": "a"}, KneserNey(split="test"), "test", "held_out"),
        ({"path": "a"}, KneserNey(arpa_dir="."), "test", "held_out"),
        ({"path": "a"}, Compressor(primed=True), "test", "held_out"),
        ({"path": "a"}, Compressor(primed=True, split="all"), "all", "cross_validated"),
        ({"path": "a", "train_fraction": 1}, KneserNey(), "test", "held_out"),
        ({"train": "a", "test": "b"}, KneserNey(), "test", "held_out"),
        ({"train": "a", "test": "b"}, Shannon(), "test", "in_sample"),
        ({"test": "b"}, Compressor(), "test", "online"),
    ],
)
def test_which_text_is_scored(tmp_path, monkeypatch, corpus, estimator, split, kind):
    monkeypatch.chdir(tmp_path)
    Path("a").write_text(prose(900)), Path("b").write_text(prose(90, 1))
    corpus = entrolab.load_corpus(**corpus)
    row = entrolab.estimate(corpus, estimator).iloc[0]
    assert (row.split, row.kind, row.n_bytes) == (split, kind, len(corpus.split(split)))


DOCUMENTS = st.lists(st.text("ab c\né", min_size=8, max_size=80), min_size=1, max_size=6)


@given(DOCUMENTS, st.integers(2, 5), st.sampled_from(["char", "word"]))
def test_each_fold_is_scored_by_a_naive_model_of_the_rest(documents, n_folds, unit):
    corpus = corpus_of(all=[f"{document} a b a" for document in documents])
    whole = corpus.split("all")
    parts = [[*whole.part(*edges).documents()] for edges in pairwise(fold_edges(whole, n_folds))]
    units = naive.sentences if unit == "word" else lambda part: [d.decode() for d in part]
    expected = 0
    for part in parts:
        rest = units([document for other in parts if other is not part for document in other])
        n_symbols = len({symbol for sequence in rest for symbol in sequence}) + 1
        expected += sum(naive.KneserNey(rest, 3, n_symbols).bits(units(part)))
    [row] = entrolab.estimate(corpus, KneserNey(unit, 3, folds=n_folds)).itertuples()
    assert row.bits - row.side_bits == pytest.approx(expected)


@pytest.mark.usefixtures("kenlm")
@pytest.mark.parametrize("kind", [KneserNey, KenLM, Guessing, ContextMixing])
def test_any_estimators_folds_are_its_separate_jobs(kind, tiny_model):
    documents = [prose(150, seed).encode()[:600].strip(b"\xc3") for seed in range(5)]
    settings = {
        ContextMixing: {"primed": True},
        KneserNey: {"unit": "subword", "tokenizer": tiny_model},
    }
    estimator = kind(**settings.get(kind, {}), split="all")
    found = entrolab.breakdown(corpus_of(all=documents), estimator).bits
    for i, document in enumerate(documents):
        corpus = corpus_of(train=documents[i + 1 :] + documents[:i], test=document)
        alone = entrolab.estimate(corpus, kind(**settings.get(kind, {})))
        assert found[i] == pytest.approx(alone.bits[0])


def test_the_folds_share_one_sort_and_are_not_ranked(monkeypatch):
    sorted_lengths, pack = [], suffixes.Packed.of
    monkeypatch.setattr(
        suffixes.Packed, "of", lambda s, c: sorted_lengths.append(len(s)) or pack(s, c)
    )
    rows = entrolab.estimate(corpus_of(all=prose(2000)), KneserNey(orders=[2, 3]))
    assert sum(length > 1000 for length in sorted_lengths) == 1  # Others spell unseen symbols.
    assert "*" not in entrolab.report(rows, "terminal")


def test_cross_validated_random_bytes_never_beat_eight_bits():
    corpus = corpus_of(all=random.Random(0).randbytes(40_000))
    assert entrolab.estimate(corpus, KneserNey(orders=[1, 3, 8])).bits_per_byte.min() >= 8


@given(st.lists(st.integers(1, 400), min_size=1, max_size=30), st.integers(2, 6))
def test_no_fold_or_split_is_a_sliver(lengths, n_folds):
    text = Text.of([b"a" * (600 + lengths[0]), *(b"a" * length for length in lengths)])
    assert np.diff(fold_edges(text, n_folds)).max() < 2.2 * len(text) / n_folds
    corpus = corpus_of(all=[*text.documents()])
    assert min(len(corpus.split(name)) for name in ("valid", "test")) >= len(text) / 40 - 1


def test_one_character_cannot_be_cross_validated():
    with pytest.raises(EntrolabError, match="too short"):
        entrolab.estimate(corpus_of(all="a"), KneserNey())


def test_a_folders_job_names_what_it_read_and_what_it_left_out(run):
    Path("book").mkdir()
    for number in range(3):
        Path(f"book/{number}.txt").write_text(prose(400, number))
    Path("book/README").write_text("Three chapters.")
    Path("book/cover.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)))
    words = ["corpus=file", "corpus.path=book", "estimator=compressor"]
    out = run(*words)[1]
    assert "Read: 0.txt, 1.txt, 2.txt, README.\nLeft out, as not text: cover.png." in out
    n_bytes = sum(file.stat().st_size for file in Path("book").iterdir() if file.suffix != ".png")
    assert entrolab.load_results().n_bytes.tolist() == [n_bytes]
    Path("book/notes.pdf").write_text("%PDF")
    assert "cover.png, notes.pdf" in run(*words)[1]
    Path("book/3.txt").write_bytes(b"caf\xe9")
    assert "Set corpus.encoding" in run(*words)[1]


def test_a_text_has_one_interval_as_a_file_and_as_a_group(tmp_path):
    rows = [{"text": prose(40 * seed, seed), "side": seed % 2} for seed in range(1, 12)]
    for name, kept in (("both", rows), ("odd", rows[::2])):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, kept)))
    both, odd = (entrolab.load_corpus(tmp_path / f"{name}.jsonl") for name in ("both", "odd"))
    names = ["bits_per_char", "ci_low", "ci_high"]
    group = entrolab.breakdown(both, ContextMixing(), "side")[names].iloc[1]
    assert group.tolist() == pytest.approx(
        entrolab.estimate(odd, ContextMixing())[names].iloc[0].tolist()
    )
