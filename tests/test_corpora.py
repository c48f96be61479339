from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from texts import corpus_of

from entrolab import EntrolabError, Text, load_corpus
from entrolab.corpora.alphabets import Alphabet

CLEAN = "Café au lait.\n\nSecond — line\n"


def read(tmp_path, content, **settings):
    (tmp_path / "book.txt").write_bytes(content)
    return load_corpus(tmp_path / "book.txt", **settings).split("all").data


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_file_saved_anywhere_gives_the_clean_text(tmp_path, line_end, mark):
    assert read(tmp_path, (mark + CLEAN.replace("\n", line_end)).encode()) == CLEAN.encode()


def test_other_encodings_on_request(tmp_path):
    assert read(tmp_path, CLEAN.encode("utf-16"), encoding="utf-16") == CLEAN.encode()
    assert read(tmp_path, b"\xef\xbb\xbf\xff\r\n", encoding=None) == b"\xef\xbb\xbf\xff\r\n"


@pytest.mark.parametrize("before", [b"", b"Caf", b"\xef\xbb\xbfCaf", "é".encode() * 100_001])
def test_undecodable_text_names_the_file_offset_and_setting(tmp_path, before):
    with pytest.raises(
        EntrolabError, match=rf"book\.txt.*offset {len(before)}\..*corpus\.encoding"
    ):
        read(tmp_path, before + b"\xe9 au lait")


def test_gutenberg_licence_is_left_out(tmp_path):
    start, end = (f"*** {w} OF THE PROJECT GUTENBERG EBOOK A\nTALE ***\n" for w in ("START", "END"))
    book = f"Header\n{start}Once.\n{end}Licence\n".encode()
    assert read(tmp_path, book) == b"Once.\n"
    assert read(tmp_path, book * 2) == b"Once.\n" * 2
    assert read(tmp_path, book, keep_gutenberg_licence=True) == book
    assert read(tmp_path, book, encoding=None) == book


def test_a_real_gutenberg_book(data):
    text = load_corpus(data("samples/pg1342-pride-and-prejudice.txt")).split("all").data
    assert b"It is a truth universally acknowledged" in text
    assert b"\r" not in text
    assert b"License" not in text


@given(st.text(min_size=100))
def test_one_document_is_cut_between_characters(text):
    corpus, size = corpus_of(all=text), len(text.encode())
    parts = [corpus.split(name).data for name in ("train", "valid", "test")]
    assert "".join(part.decode() for part in parts) == text
    assert 0 <= len(parts[0]) - size * 90 // 100 <= 3


@given(st.lists(st.binary(min_size=10, max_size=60), min_size=3))
def test_many_documents_are_cut_between_them(documents):
    corpus = corpus_of(all=documents)
    assert [d for s in ("train", "valid", "test") for d in corpus.split(s).documents()] == documents


@given(st.lists(st.binary(min_size=1), min_size=1), st.integers(0, 100))
def test_sizes_add_up_over_any_cut(documents, cut):
    text = Text.of(documents)
    edges = np.unique([0, min(cut, len(text)), len(text)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("entrolab.corpora.text.CHUNK_BYTES", 7)
        n_bytes, n_chars, n_words = text.sizes(edges, False)
    parts = [text.data[start:end] for start, end in pairwise(edges)]
    assert n_bytes.tolist() == [len(part) for part in parts]
    assert n_chars.tolist() == [
        sum(b & 0xC0 != 0x80 or text.is_binary for b in part) for part in parts
    ]
    assert n_words.sum() == sum(len(d.split()) for d in documents)


def test_splits_load_lazily(tmp_path):
    (tmp_path / "test.txt").write_text("here")
    corpus = load_corpus(train=tmp_path / "absent.txt", test=tmp_path / "test.txt")
    assert corpus.split("test").data == b"here"
    with pytest.raises(EntrolabError, match=r"absent\.txt"):
        corpus.split("train")
    with pytest.raises(EntrolabError, match="no valid split"):
        corpus.split("valid")


def test_pydocs_repeats_no_paragraph():
    paragraphs = load_corpus("pydocs").split("all").data.split(b"\n\n")
    assert len(set(paragraphs)) == len(paragraphs) > 1000


def test_a_mistyped_name_suggests_the_near_one():
    with pytest.raises(EntrolabError, match="Did you mean enwik8"):
        load_corpus("enwiki8")


@pytest.mark.parametrize(
    ("alphabet", "text", "expected"),
    [
        ("letters", "Cafe\u0301, STRAßE 12—Жук!\n", "café strasse жук "),
        ("letters", "हिन्दी, 天下。", "हिन्दी 天下 "),
        ("shannon27", " Naïve café,\r\n it's 9", " naive cafe it s "),
        ("shannon26", "Naïve café, it's 9", "naivecafeits"),
    ],
)
def test_alphabets(alphabet, text, expected):
    found = Alphabet(alphabet).apply(Text.of([text.encode()] * 2))
    assert list(found.documents()) == [expected.encode()] * 2


@pytest.mark.parametrize("text", ["Zażółć gęślą jaźń, był łoś", "Герой нашего времени"])
def test_shannon27_refuses_a_text_that_it_would_ruin(text):
    with pytest.raises(EntrolabError, match="alphabet=letters"):
        Alphabet("shannon27").apply(Text.of([text.encode()]))


def test_text8_passes_through_shannon27(data):
    path = data("samples/text8.first2900000")
    assert load_corpus(path, "shannon27").split("all").data == path.read_bytes()


def test_train_fraction_leaves_the_other_splits_alone(tmp_path):
    (tmp_path / "book.txt").write_text("é" * 1000)
    whole, part = (load_corpus(tmp_path / "book.txt", train_fraction=f) for f in (1, 0.25))
    assert part.split("train").data == "é".encode() * 225
    assert [part.split(s).sha256 for s in ("test", "all")] == [
        whole.split(s).sha256 for s in ("test", "all")
    ]
    with pytest.raises(EntrolabError, match="train_fraction"):
        load_corpus(tmp_path / "book.txt", train_fraction=0)


@pytest.mark.parametrize(
    ("documents", "expected"), [("line", [b"a", b" b", b"c"]), ("paragraph", [b"a\n b", b"c"])]
)
def test_plain_text_divides_into_documents(tmp_path, documents, expected):
    (tmp_path / "book.txt").write_bytes(b"\r\na\r\n b\r\n \r\n\r\nc\r\n")
    text = load_corpus(tmp_path / "book.txt", documents=documents).split("all")
    assert list(text.documents()) == expected


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_metadata_stays_with_its_document(tmp_path, suffix):
    texts = ["007", "", None, *(f"NA\r\n{'x' * i}" for i in range(40))]
    frame, path = pd.DataFrame({"body": texts, "n": range(-3, 40)}), tmp_path / f"rows.{suffix}"
    frame.to_parquet(path) if suffix == "parquet" else frame.to_json(
        path, orient="records", lines=True
    )
    assert next(load_corpus(path, column="body").split("all").documents()) == b"007"
    test = load_corpus(path, "shannon26", column="body").split("test")
    assert list(test.documents()) == [b"na" + b"x" * n for n in test.metadata["n"]] != []
    with pytest.raises(EntrolabError, match=r"no column text\. Set corpus\.column"):
        load_corpus(path).split("all")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"text": "a"}\n\n[1]\n', "Line 3"),
        ("a.jsonl", '{"text": 7}', "holds 7"),
        ("a.parquet", "plain", "as Parquet"),
    ],
)
def test_a_bad_table_names_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(EntrolabError, match=message):
        load_corpus(tmp_path / name).split("all")


def test_the_guides_text_is_the_hubs_rows_joined(data):
    rows = pd.read_parquet(data("wikitext-2-raw/test-00000-of-00001.parquet"))["text"]
    assert load_corpus("wikitext2_guide").split("test").data == "\n\n".join(rows).encode()
