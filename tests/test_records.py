import json
import subprocess
import sys
import warnings
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path

import pandas as pd
import pytest
import tiny_models
from hypothesis import given
from hypothesis import strategies as st
from texts import corpus_of, prose

import entrolab
from entrolab.estimators import KneserNey, Shannon, Transformer
from entrolab.jobs.job import Job

CORPUS = corpus_of(train=prose(2000), test=prose(400, seed=1))
COLUMNS = """corpus split alphabet text_sha256 estimator model unit order kind bits side_bits
n_bytes n_chars n_words n_units bits_per_byte bits_per_char bits_per_word word_perplexity
bits_per_unit perplexity ci_low ci_high status error signature seconds""".split()  # noqa: SIM905


def signature(estimator, corpus=CORPUS):
    return Job.plan(corpus, estimator).signature


def test_stored_rows_equal_returned_rows(tmp_path):
    returned = entrolab.estimate(CORPUS, KneserNey("word", [2, 3]), tmp_path / "deep/er")
    pd.testing.assert_frame_equal(entrolab.load_results(tmp_path), returned)
    assert list(returned.columns[: len(COLUMNS)]) == COLUMNS
    assert "object" not in set(map(str, returned.dtypes))


def test_rates_are_totals_divided_once():
    row = entrolab.estimate(CORPUS, KneserNey("word", 2)).iloc[0]
    text = CORPUS.split("test").data
    assert row.bits_per_byte == row.bits / len(text)
    assert row.bits_per_char == row.bits / len(text.decode())
    assert row.word_perplexity == pytest.approx(2 ** (row.bits / len(text.split())))
    n_units = len(text.split()) + text.count(b"\n")
    assert row.perplexity == pytest.approx(2 ** ((row.bits - row.side_bits) / n_units))
    assert row.ci_low < row.bits_per_char < row.ci_high


def test_no_results_is_an_empty_frame_with_the_columns(tmp_path):
    assert list(entrolab.load_results(tmp_path).columns[: len(COLUMNS)]) == COLUMNS


def test_signature_covers_what_determines_the_number(tmp_path):
    base, test = KneserNey(), CORPUS.split("test").data
    changed = [
        signature(base),
        signature(replace(base, orders=[4])),
        signature(replace(base, unit="byte")),
        signature(base, corpus_of(train="other", test=test)),
        signature(base, corpus_of(train=prose(2000), test=[test[:9], test[9:]])),
        signature(Transformer(tiny_models.save(tmp_path, "gpt2"))),
        signature(Transformer(tiny_models.save(tmp_path, "gpt2", initializer_range=0.1))),
    ]
    assert len(set(changed)) == len(changed)
    assert signature(replace(base, threads=1)) == changed[0]
    assert signature(Transformer(str(tmp_path), device="cpu", batch_size=3)) == changed[-1]


def test_a_job_runs_again_only_if_forced_or_its_export_has_gone(tmp_path):
    def seconds(force=False):
        rows = entrolab.estimate(CORPUS, KneserNey(arpa_dir=tmp_path), tmp_path, force)
        assert Path(rows.arpa[0]).exists()
        return rows.seconds[0]

    first = seconds()
    assert seconds() == first
    assert (second := seconds(force=True)) != first
    next(tmp_path.glob("*.arpa")).unlink()
    assert seconds() != second


def test_blocks_are_the_same_for_every_estimator(tmp_path):
    for estimator in (KneserNey("word"), KneserNey("byte")):
        entrolab.estimate(CORPUS, estimator, tmp_path)
    first, second = (json.loads(path.read_text()) for path in tmp_path.iterdir())
    assert first["text"]["blocks"] == second["text"]["blocks"]
    assert sum(first["estimates"][0]["block_bits"]) == pytest.approx(first["estimates"][0]["bits"])


@pytest.mark.parametrize(
    "content", ["", "{", "[]", '{"schema_version": 1}', '{"schema_version": 99}']
)
def test_an_unreadable_record_is_named_and_hides_no_other(tmp_path, content):
    entrolab.estimate(CORPUS, Shannon(max_order=1), tmp_path)
    (tmp_path / "bad.record.json").write_text(content)
    with pytest.warns(UserWarning, match=r"bad\.record\.json"):
        assert len(entrolab.load_results(tmp_path)) == 2


def test_reading_results_loads_no_heavy_library(tmp_path):
    entrolab.estimate(CORPUS, Shannon(), tmp_path)
    code = (
        "import entrolab, entrolab.estimators, sys; entrolab.load_results('.'); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert "pandas" in loaded
    assert not {"hydra", "torch", "numba", "transformers"} & set(loaded)


JUNK = [None, "x", -1, 0, 1e308, True, [], [1], ["x"], [[1]], {}, {"a": 1}]


def places_in(value, path=()):
    own = value.items() if isinstance(value, dict) else []
    for key, inner in enumerate(value[:1]) if isinstance(value, list) else own:
        yield (*path, key)
        yield from places_in(inner, (*path, key))


@pytest.fixture(scope="module")
def good_record(tmp_path_factory):
    return Path(entrolab.estimate(CORPUS, KneserNey(), tmp_path_factory.mktemp("good")).record[0])


@pytest.mark.parametrize("junk", JUNK, ids=repr)
def test_any_damage_to_a_record_spares_the_others_and_the_table(good_record, junk, tmp_path):
    """A copy for each field, with that field replaced."""
    for i, (*path, last) in enumerate(places_in(json.loads(good_record.read_text()))):
        record = json.loads(good_record.read_text())
        reduce(getitem, path, record)[last] = junk
        (tmp_path / f"bad{i}.record.json").write_text(json.dumps(record))
    (tmp_path / "good.record.json").write_text(good_record.read_text())
    with pytest.warns(UserWarning, match=r"bad\d+\.record\.json"):
        rows = entrolab.load_results(tmp_path)
    assert str(tmp_path / "good.record.json") in set(rows.record)
    for format in ("terminal", "latex", "csv"):
        assert "kneser" in entrolab.report(rows, format)


@given(st.integers(0, 10**6), st.binary(max_size=3), st.integers(0, 3))
def test_any_bytes_in_a_record_spare_the_others(good_record, place, new, n_cut):
    whole = good_record.read_bytes()
    place %= len(whole)
    good_record.with_name("bad.record.json").write_bytes(
        whole[:place] + new + whole[place + n_cut :]
    )
    with warnings.catch_warnings(action="ignore"):
        assert str(good_record) in set(entrolab.load_results(good_record.parent).record)


def test_no_credential_reaches_a_record_or_a_log(run, monkeypatch):
    secret = "hf_" + "s3cret" * 6
    monkeypatch.setenv("HF_TOKEN", secret)
    Path("own/estimator").mkdir(parents=True)
    Path("own/estimator/remote.yaml").write_text(
        "_target_: remote.Remote\napi_key: ${oc.env:HF_TOKEN}"
    )
    Path("own/remote.py").write_text(REMOTE)
    outputs = [
        run("-cd", "own", "estimator=remote", f"+estimator.fails={fails}") for fails in (0, 1)
    ]
    assert [status for status, _, _ in outputs] == [0, 1]
    written = [file.read_text() for file in Path("results").rglob("*") if file.is_file()]
    assert len(written) == 2
    assert "s3cret" not in str([outputs, written])


REMOTE = """
from dataclasses import dataclass
from entrolab.estimators import Shannon

@dataclass(frozen=True)
class Remote(Shannon):
    api_key: str = ""
    fails: int = 0

    def estimate(self, corpus, context):
        if self.fails:
            key = self.api_key
            raise OSError(f"{key} failed at https://me:{key[3:]}@host.invalid/a?sig={key[3:]}")
        return super().estimate(corpus, context)
"""
