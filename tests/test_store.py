"""A row says what it measured, and the store never gives one job another's number."""

import json
import os
import shutil
from dataclasses import dataclass, field, make_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
import tiny_models
from hypothesis import given
from hypothesis import strategies as st
from texts import corpus_of, prose

import entrolab
from entrolab import EntrolabError, Estimate, Identity, Spans
from entrolab.estimators import KneserNey, TrainedTransformer, Transformer
from entrolab.estimators.neural.training import loop, recipe
from entrolab.jobs.job import Job
from entrolab.records.rows import FIXED_COLUMNS

CORPUS = corpus_of(train=prose(900), valid=prose(90, 2), test=prose(200, 1))


@dataclass(frozen=True)
class Flat:
    """Every byte costs `rate` bits."""

    rate: float = 1.0
    details: dict = field(default_factory=dict)
    split: str = "test"

    def identify(self, corpus):
        return Identity("flat")

    def estimate(self, corpus, context):
        text = corpus.split(self.split)
        spans = Spans(text, np.arange(len(text)) + 1, np.full(len(text), float(self.rate)))
        yield Estimate("held_out", "byte", len(text), spans, details=self.details)


def with_setting(name, value):
    return make_dataclass("Flat", [(name, Any, None)], bases=(Flat,), frozen=True)(**{name: value})


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["en/test.txt", "de/test.txt", "b.txt", "a.txt"]):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(prose(1200, seed))


def body(table):
    return [line for line in table.splitlines() if line.startswith(("shannon", "kneser", "transf"))]


def test_a_subclass_gets_its_own_number():
    @dataclass(frozen=True)
    class Doubled(KneserNey):
        def estimate(self, corpus, context):
            for row in super().estimate(corpus, context):
                yield replace(row, spans=replace(row.spans, bits=2 * row.spans.bits))

    parent, child = (
        entrolab.estimate(CORPUS, kind(), "out").bits[0] for kind in (KneserNey, Doubled)
    )
    assert child == pytest.approx(2 * parent)
    assert "Doubled" in entrolab.report(entrolab.load_results("out"))


@pytest.mark.parametrize(
    ("name", "form"),
    [("token", "{}"), ("headers", "nested"), ("url", "https://me:{}@host.invalid/a")],
)
def test_a_secret_is_hidden_but_counted(name, form):
    for secret in ("s3cret-one", "s3cret-two"):
        value = {"api_key": secret} if form == "nested" else form.format(secret)
        entrolab.estimate(CORPUS, with_setting(name, value), "out")
    assert entrolab.load_results("out").signature.nunique() == 2
    assert not any(b"s3cret" in file.read_bytes() for file in Path("out").iterdir())


SCALARS = st.one_of(st.booleans(), st.integers(-9, 9), st.floats(), st.text("a1", max_size=2))


@given(*[st.one_of(SCALARS, st.lists(SCALARS, max_size=2))] * 2)
def test_settings_that_differ_have_different_signatures(first, second):
    signatures = {Job.plan(CORPUS, with_setting("x", value)).signature for value in (first, second)}
    assert len(signatures) == len({repr(first), repr(second)})


def test_a_presets_values_and_the_precision_are_in_the_signature(monkeypatch):
    import torch

    def signature(**settings):
        return Job.plan(CORPUS, TrainedTransformer(**settings)).signature

    plain = signature()
    assert signature(layers=recipe.PRESETS["cpu"].layers) == plain
    with monkeypatch.context() as patch:
        chooser = "entrolab.estimators.neural.loading.devices.choose_device"
        patch.setattr(chooser, lambda _: torch.device("cuda"))
        assert signature() != plain
    monkeypatch.setitem(recipe.PRESETS, "cpu", replace(recipe.PRESETS["cpu"], epochs=2))
    assert signature() != plain


@pytest.mark.parametrize(
    ("key", "values", "others"),
    [
        ("corpus.path", "en/test.txt,de/test.txt", []),
        ("corpus.path", "de/test.txt,en/test.txt", []),
        ("corpus.train", "b.txt,a.txt", ["corpus.test=en/test.txt"]),
        ("corpus.documents", "line,file", ["corpus.path=a.txt"]),
        ("labels.step", "late,early", ["corpus.path=a.txt"]),
    ],
)
def test_rows_show_what_was_typed_in_the_order_typed(run, key, values, others):
    _, out, _ = run("-m", "corpus=file", f"{key}={values}", *others, "estimator=kneser_ney")
    assert entrolab.load_results()[key.removeprefix("labels.")].tolist() == values.split(",")
    for table in (out, run("report")[1]):
        assert [line.split()[3] for line in body(table)] == values.split(",")
        assert "sha256" not in table


def test_two_files_with_the_same_text_get_a_row_each_from_one_scoring(run):
    shutil.copy("en/test.txt", "de/test.txt")
    _, out, err = run(
        "-m", "corpus=file", "corpus.path=en/test.txt,de/test.txt", "estimator.max_order=0"
    )
    assert (len(body(out)), err.count("done"), err.count("skipped")) == (2, 1, 1)


@pytest.mark.parametrize("edited", ["text", "model"])
def test_an_edit_supersedes_the_old_row_and_undoing_it_brings_that_back(run, edited):
    def edit(version):
        Path("a.txt").write_text(prose(100, version * (edited == "text")))
        tiny_models.save("model", "gpt2", initializer_range=0.01 + version * (edited == "model"))
        return run(
            "corpus=file", "corpus.test=a.txt", "estimator=transformer", "estimator.model=model"
        )

    edit(0), edit(1)
    rows = entrolab.load_results()
    assert rows.status.tolist() == ["superseded", "ok"]
    [line] = body(run("report")[1])
    assert f"{rows.bits_per_char[1]:.4f}" in line
    [old] = [line for line in body(run("report", "--superseded")[1]) if "superseded" in line]
    assert "†" not in old
    assert "skipped" in edit(0)[2]
    assert entrolab.load_results().query("status == 'ok'").bits.tolist() == [rows.bits[0]]


def test_only_the_same_file_under_the_same_labels_supersedes(tmp_path):
    for folder in ("en", "de"):
        os.chdir(tmp_path / folder)
        entrolab.estimate(entrolab.load_corpus("test.txt"), Flat(), "../out")
    for step in (1, 2):
        Path("test.txt").write_text(prose(300, step))
        entrolab.estimate(entrolab.load_corpus("test.txt"), Flat(), "../out", labels={"step": step})
        entrolab.estimate(entrolab.load_corpus(test=[prose(30, step)]), Flat(), "../out")
    assert entrolab.load_results("../out").status.tolist() == ["ok"] * 6


def test_each_training_text_and_setting_gets_a_fit_of_its_own(run):
    words = ["-m", "corpus=file", "corpus.test=en/test.txt", "estimator=kneser_ney"]
    words.append("corpus.train_fraction=0.06,0.12,0.25,0.5,1")
    Path("b.txt").write_text(prose(3000, 5))
    for more in (["corpus.train=a.txt,b.txt"], ["corpus.train=a.txt", "estimator.orders=2"]):
        run(*words, *more)
        run("extrapolate", "--form", "power")
    fits = entrolab.load_results().query("kind == 'extrapolated'")
    found = zip(fits["corpus.train"], fits.order, fits.n_points, fits.status, strict=True)
    assert sorted(found) == [("a.txt", 2, 5, "ok"), ("a.txt", 5, 5, "ok"), ("b.txt", 5, 5, "ok")]


NAMES = {*FIXED_COLUMNS, "source", "comparable", "shard", "shards", "redundancy", "x_fingerprint"}


@pytest.mark.parametrize("namespace", ["estimator", "details", "labels"])
def test_no_name_of_a_users_changes_what_another_column_means(namespace):
    def table_of(rows):
        return entrolab.report(rows).partition("signature")[0]

    expected = entrolab.estimate(CORPUS, Flat())
    for name in sorted(NAMES - {"split"}):
        estimator = with_setting(name, 42) if namespace == "estimator" else Flat()
        estimator = Flat(details={name: 42}) if namespace == "details" else estimator
        labels = {name: 42} if namespace == "labels" else None
        rows = entrolab.estimate(CORPUS, estimator, "out", labels=labels)
        assert rows.get(f"{namespace}.{name}", rows.get(name))[0] == 42
        assert table_of(rows) == table_of(expected)
    for format in ("terminal", "csv"):
        assert "true rate" not in entrolab.report(entrolab.load_results("out"), format)


def test_a_record_of_a_newer_format_is_left_alone_and_named():
    path = Path(entrolab.estimate(CORPUS, Flat(), "out").record[0])
    path.write_text(content := '{"schema_version": 3}')
    for force in (False, True):
        with pytest.raises(EntrolabError, match=f"{path.name} is from a newer"):
            entrolab.estimate(CORPUS, Flat(), "out", force)
    assert path.read_text() == content


def forbid(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *_, **__: pytest.fail("It was done again."))


def write_table(years):
    rows = [{"text": prose(20, i), "year": y, "gloss": prose(9, i)} for i, y in enumerate(years)]
    Path("t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return entrolab.load_corpus(test="t.jsonl")


def test_analyses_of_a_finished_job_are_read_from_the_store(tiny_model, monkeypatch):
    corpus, estimator = write_table([1, 1, 2, 2]), Transformer(tiny_model)
    calls = [
        lambda **where: entrolab.surprisal(corpus, estimator, **where),
        lambda **where: entrolab.surprisal(corpus, estimator, "word", **where),
        lambda **where: entrolab.breakdown(corpus, estimator, **where),
        lambda **where: entrolab.breakdown(corpus, estimator, "year", **where),
        lambda **where: entrolab.memorised(corpus, estimator, **where),
    ]
    expected = [call() for call in calls]
    entrolab.estimate(corpus, estimator, "out")
    calls[1](results_dir="out")
    forbid(monkeypatch, Transformer, "load")
    for call, frame in zip(calls, expected, strict=True):
        pd.testing.assert_frame_equal(call(results_dir="out"), frame)
    edited = entrolab.breakdown(write_table([7, 1, 2, 2]), estimator, "year", results_dir="out")
    assert edited.n_documents.tolist() == [1, 2, 1]


def test_the_store_holds_none_of_the_text():
    import pyarrow.parquet

    entrolab.estimate(write_table([1, 1, 2, 2]), Flat(), "out")
    tables = [pyarrow.parquet.read_table(file) for file in Path("out").glob("*.parquet")]
    assert len(tables) == 2
    assert {str(kind) for table in tables for kind in table.schema.types} <= {"int64", "double"}
    notes = [table.schema.metadata[b"entrolab"] for table in tables]
    assert b'{"year":[1,2]}' in notes


def test_surprisal_finds_a_trained_model_in_results_dir(run, monkeypatch):
    words = ["corpus=file", "corpus.path=a.txt", "estimator=trained_transformer", "results_dir=out"]
    words += ["estimator.layers=1", "estimator.width=16", "estimator.tokens=1"]
    assert run(*words)[0] == 0
    forbid(monkeypatch, loop.Training, "run")
    assert run("surprisal", *words, "estimator.scoring=mixture")[0] == 0
    assert not Path("results").exists()


def test_a_surprisal_sweep_says_which_rows_are_which(run):
    Path("a.txt").write_text("some text")
    models = [tiny_models.save(name, "gpt2") for name in ("one", "two")]
    words = ["-m", "corpus=file", "corpus.test=a.txt", "estimator=transformer"]
    words += [f"estimator.model={','.join(models)}", "estimator.dtype=float32,bfloat16"]
    assert run("surprisal", *words, "-o", "spans.parquet")[0] == 0
    assert pd.read_parquet("spans.parquet").groupby(["model", "dtype"]).size().tolist() == [9] * 4
    out = run("surprisal", *words)[1]
    assert (out.count("bfloat16"), out.count("two")) == (18, 18)
