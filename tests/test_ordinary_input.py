"""Input that once gave a silent wrong answer, a traceback or a refusal."""

import base64
import io
import json
import math
import os
import random
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from texts import corpus_of, prose

import entrolab
from entrolab import EntrolabError, load_corpus
from entrolab.estimators import Compressor, ContextMixing, KenLM, KneserNey, MatchLength, Shannon

DRAW = random.Random(0)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def json_lines(rows, name="t.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def documents(source, **settings):
    return [d.decode() for d in load_corpus(source, **settings).split("all").documents()]


TEXTS = st.lists(st.sampled_from(["a", "b b", "", " ", None, "12"]), max_size=8)


@given(TEXTS, TEXTS, st.sampled_from(["list", "csv", "jsonl", "parquet"]), st.booleans())
def test_rows_keep_their_places(before, after, container, as_letters):
    texts = [*before, "c", *after]
    frame = pd.DataFrame({"id": [f"r{i}" for i in range(len(texts))], "text": texts})
    savers = {"csv": frame.to_csv, "parquet": frame.to_parquet}
    savers["jsonl"] = lambda path, **_: frame.to_json(path, orient="records", lines=True)
    if container != "list":
        savers[container](f"t.{container}", index=False)
    corpus = load_corpus(
        texts if container == "list" else f"t.{container}", "shannon26" if as_letters else "raw"
    )
    rows = entrolab.breakdown(corpus, Compressor("gzip"))
    assert rows.document.tolist() == list(range(len(texts)))
    is_empty = [not (text or "").strip() or (as_letters and text == "12") for text in texts]
    assert rows.bits_per_char.isna().tolist() == is_empty
    if container != "list":
        assert rows.id.tolist() == frame.id.tolist()
    spans = entrolab.surprisal(corpus, Shannon(max_order=1))
    assert spans.query("text == 'c'").document.tolist() == [len(before)]


def test_the_splits_of_a_table_keep_its_numbering_and_share_out_its_empty_rows():
    corpus = load_corpus(["", *(text for i in range(40) for text in (f"row {i:02}", ""))])
    found = [
        entrolab.breakdown(corpus, Compressor("gzip", split=s)) for s in ("train", "valid", "test")
    ]
    assert pd.concat(found).document.tolist() == list(range(81))


def test_lines_say_where_they_are_in_the_file():
    marker = "*** START OF THE PROJECT GUTENBERG EBOOK A ***"
    Path("t.txt").write_text(f"Licence\n{marker}\none\n\n \ntwo\n")
    rows = entrolab.breakdown(load_corpus("t.txt", documents="line"), ContextMixing())
    assert (rows.text.tolist(), rows.line.tolist()) == (["one", "two"], [3, 6])


@pytest.mark.parametrize("container", ["jsonl", "frame"])
def test_text_under_another_key_is_not_left_out(container):
    rows = [{"id": i, "text" if i < 10 else "content": "words"} for i in range(422)]
    with pytest.raises(EntrolabError, match=r"412 of the 422 rows .* have content and no text"):
        documents(json_lines(rows) if container == "jsonl" else pd.DataFrame(rows))


@pytest.mark.parametrize("by", ["file", "line"])
def test_short_lines_that_are_all_in_the_training_text_are_marked_and_not_ranked(by):
    lines = [line for line in prose(3000).splitlines(keepends=True) if len(line.encode()) < 64]
    (
        Path("train").write_text("".join(lines)),
        Path("test").write_text("".join(DRAW.sample(lines, 90))),
    )
    corpus = load_corpus(train="train", test="test", documents=by)
    rows = pd.concat(entrolab.estimate(corpus, e) for e in (KneserNey(orders=12), Compressor()))
    assert rows.train_overlap.iloc[0] == 1
    marks = {
        x.split()[0]: set(x.split()) & set("*!")
        for x in entrolab.report(rows, "terminal").splitlines()
    }
    assert (marks["kneser_ney"], marks["compressor"]) == ({"!"}, {"*"})


@pytest.mark.parametrize("length", [2, 5])
def test_match_lengths_of_short_random_documents_stay_near_their_entropy(length):
    sequences = ["".join(DRAW.choices("ACGT", k=length)) for _ in range(800)]
    assert 1.7 < entrolab.estimate(load_corpus(sequences), MatchLength()).bits_per_char[0] < 2.05


@pytest.mark.parametrize("form", ["power", "stretched"])
def test_a_curve_that_has_not_levelled_off_gives_no_limit(form):
    Path("t.txt").write_text(prose(3000))
    shares = [0.06, 0.12, 0.25, 0.5, 1]
    rows = pd.concat(
        entrolab.estimate(load_corpus("t.txt", train_fraction=s), Compressor(primed=True))
        for s in shares
    )
    fit = entrolab.extrapolate(rows.assign(bits_per_char=[2.6, 2.5, 2.38, 2.25, 2.1]), form=form)
    assert fit.bits.isna().all()
    assert "do not determine" in entrolab.report(fit)


def test_bytes_that_are_not_text_are_measured_by_the_byte():
    Path("noise").write_bytes(DRAW.randbytes(50_000))
    rows = entrolab.estimate(load_corpus("noise", encoding=None), Shannon(max_order=0))
    assert (rows.bits_per_char[0], rows.n_chars[0]) == (8, 50_000)


def test_utf8_that_is_cut_inside_a_character_is_still_text():
    assert not entrolab.Text.of([("天下" * 500).encode()[1:-1]]).is_binary


def wrapped(text, width, mark="\n"):
    return mark.join(text[i : i + width] for i in range(0, len(text), width))


DNA = "".join(DRAW.choices("ACGT", k=5000))


@pytest.mark.parametrize(
    "text",
    [
        "ሰው፡ልጅ፡ሁሉ\n" * 50,
        prose(500).replace(" ", "|"),
        prose(500).replace(" ", "\xa0"),
        DNA,
        wrapped(DNA, 70),
        wrapped(DNA, 10, " "),
        base64.encodebytes(DRAW.randbytes(3000)),
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_runs_that_are_not_words_have_no_rates_by_the_word(text):
    corpus = corpus_of(all=text)
    assert entrolab.estimate(corpus, Compressor("gzip")).bits_per_word.isna().all()
    assert "bits_per_word" not in entrolab.breakdown(corpus, Compressor("gzip"))


def test_real_words_are_words_in_any_script(data):
    files = [*data("linguistics/udhr").iterdir(), *data("samples").iterdir()]
    unspaced = {file.name[:3] for file in files if load_corpus(file).is_unspaced("all")}
    assert unspaced == {"amh", "cmn", "jpn", "tha", "zh-"}
    assert not any(load_corpus(source).is_unspaced("all") for source in ("pydocs", __file__))


@pytest.mark.usefixtures("kenlm")
@pytest.mark.parametrize(
    ("change", "cause"), [(str.upper, "upper case"), ("▁{}".format, "▁ pieces")]
)
def test_a_given_model_that_knows_few_of_the_words_names_the_cause(change, cause):
    train = "\n".join(" ".join(map(change, line.split())) for line in prose(2000).splitlines())
    exported = entrolab.estimate(
        corpus_of(train=train, test="a"), KneserNey("word", 2, arpa_dir=".")
    )
    estimator = KenLM("word", model=exported.arpa[0])
    with pytest.raises(EntrolabError, match=f"does not know 100% .*{cause}"):
        entrolab.estimate(corpus_of(test=prose(100, 1)), estimator)
    rows = entrolab.estimate(corpus_of(test=" ".join([*train.split()[:3], "zebra"])), estimator)
    assert "0.250" in entrolab.report(rows)


@pytest.mark.parametrize("path", ["a.txt", "*.txt", "."])
def test_a_corpus_is_the_file_that_was_named_wherever_the_program_goes(path):
    for folder in ("[here]", "there"):
        Path(folder).mkdir()
        Path(folder, "a.txt").write_text(folder)
    os.chdir("[here]")
    corpus = load_corpus(path)
    os.chdir("../there")
    assert corpus.split("all").data == b"[here]"


def test_nested_and_mixed_fields_can_be_grouped_by_and_saved(run):
    values = [1, "one", None, [1], {"a": 1}, 1]
    json_lines(
        {"doc": {"text": "a b", "tag": v}, "meta": {"year": i % 2}} for i, v in enumerate(values)
    )
    words = ["surprisal", "corpus=file", "corpus.path=t.jsonl", "corpus.column=doc.text"]
    for by, n_rows in (("document", 6), ("meta", 2), ("meta.year", 2), ("doc.tag", 5)):
        assert run(*words, "--by", by)[0] == run(*words, "--by", by, "-o", "out.parquet")[0] == 0
        assert len(pd.read_parquet("out.parquet")) == n_rows
    assert "doc.text" in run(*words[:-1], "corpus.column=doc")[2]


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_output_in_an_encoding_that_lacks_its_characters(encoding):
    Path("三.txt").write_text("天下 大勢")
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    for subcommand in ([], ["surprisal"]):
        command = [
            sys.executable,
            "-m",
            "entrolab.experiments",
            *subcommand,
            "corpus=file",
            "corpus.path=三.txt",
        ]
        done = subprocess.run(command, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr
        assert (b"\\u5929" if subcommand else b"\\u4e09") in done.stdout


def test_a_success_clears_the_failures_that_it_has_put_right(run):
    for folder in ("en", "de"):
        Path(folder).mkdir()
        Path(folder, "a.txt").write_bytes(b"caf\xe9 au lait")
        assert run("corpus=file", f"corpus.path={folder}/a.txt")[0] == 1
    words = [
        "corpus=file",
        "corpus.path=en/a.txt",
        "corpus.encoding=cp1252",
        "estimator=compressor",
    ]
    assert run(*words, "estimator.method=gzipp")[0] == 1
    assert run(*words)[0] == 0
    rows = entrolab.load_results()
    assert dict(zip(rows["corpus.path"], rows.status, strict=True)) == {
        "de/a.txt": "failed",
        "en/a.txt": "ok",
    }
    assert len(rows) == 2


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "café".encode("utf-16")),
        ("a.txt", "\ufeffcafé".encode("utf-16-be")),
        ("a.tsv", "id\ttext\r\n1\tcafé\r\n".encode("utf-16")),
        ("a.json", json.dumps([{"text": "café"}], indent=2).encode()),
        ("a.json", json.dumps(["café"]).encode()),
        ("a.json", json.dumps({"text": "café"}, indent=2).encode()),
    ],
)
def test_files_as_other_programs_save_them(name, content):
    Path(name).write_bytes(content)
    assert documents(name) == ["café"]


def test_half_a_surrogate_pair_is_a_replacement_character():
    rows = [{"text": text, "title": text} for text in ("a\ud83d", "\ude00b", "😀\\ud83d")]
    assert documents(json_lines(rows)) == ["a\ufffd", "\ufffdb", "😀\\ud83d"]
    entrolab.breakdown(load_corpus("t.jsonl"), Compressor(), path="out.parquet", results_dir="out")


def test_standard_input_serves_a_whole_sweep_and_supersedes_nothing(run, monkeypatch):
    for text in (b"abab", b"abcd"):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text)))
        words = [
            "-m",
            "corpus=file",
            "corpus.path=-",
            "alphabet=raw,letters",
            "estimator.max_order=0",
        ]
        assert run(*words)[0] == 0
    rows = entrolab.load_results()
    assert (rows.bits_per_char.tolist(), set(rows.status)) == ([1, 1, 2, 2], {"ok"})


COUNTS = {"the": 40, "of": 20, "null": 10, "and": 10}


def f_1(content, **settings):
    Path("t.txt").write_text(content)
    corpus = load_corpus("counts", path="t.txt", **settings)
    return entrolab.estimate(corpus, Shannon("word", 1)).iloc[1]


@pytest.mark.parametrize(
    ("head", "line", "settings"),
    [
        ("", "{count},{word}", {}),
        ("count;word\n", "{count};{word}", {}),
        ("", "{count}\t{word}", {}),
        ("", "{rank}\t{word}\t{count}", {}),
        ("rank,word,pos,freq,share\n", "{rank},{word},noun,{count},0.5", {}),
        ("Word\tFREQcount\tCDcount\tLg10WF\n", "{word}\t{count}\t7\t1.5", {}),
        ("", "{word}\t9\t{count}\t3", {"count_column": 3}),
        ("form,tag,n\n", "{word},noun,{count}", {"column": "form"}),
    ],
)
def test_count_tables_with_the_count_first_or_more_columns(head, line, settings):
    rows = (line.format(rank=r, word=w, count=c) for r, (w, c) in enumerate(COUNTS.items(), 1))
    content = head + "\n".join(rows)
    row = f_1(content, **settings)
    assert (row.bits_per_unit, row.n_chars) == (
        1.75,
        sum(c * (len(w) + 1) for w, c in COUNTS.items()),
    )
    if settings:
        with pytest.raises(EntrolabError, match=f"Set corpus.{next(iter(settings))} "):
            f_1(content)


@pytest.mark.parametrize("rarest", [1, 40])
def test_a_table_without_its_rare_words_is_marked(rarest):
    row = f_1("".join(f"w{i}\t{rarest + 1000 * i}\n" for i in range(2000)))
    assert row.undersampled == (rarest > 1)
    assert row.bits_per_unit < math.log2(2000)
