"""A folder that the first release wrote. fixtures/format1/jobs.txt says how."""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

import entrolab
from entrolab.estimators import KneserNey
from entrolab.estimators.neural.training import recipe

FIXTURE = Path(__file__).parent / "fixtures/format1"
EXAMPLE = Path(__file__).parents[1] / "docs/example"
LINES = (FIXTURE / "jobs.txt").read_text().replace("../../../docs/example", "example").splitlines()
JOBS = [line.split() for line in LINES if "estimator=" in line and "absent" not in line]
RAISED_SINCE = ("guessing",)


@pytest.fixture(autouse=True)
def folder(tmp_path):
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    shutil.copytree(EXAMPLE, tmp_path / "example")


def job(word):
    return next([*words, "results_dir=records"] for words in JOBS if word in words)


def test_it_opens_with_the_same_columns_and_values():
    expected, rows = json.loads((FIXTURE / "rows.json").read_text()), entrolab.load_results(FIXTURE)
    rows = rows.assign(record=[Path(path).name for path in rows.record])
    assert {name: str(rows[name].dtype) for name in expected["dtypes"]} == expected["dtypes"]
    rows = rows.astype(object).where(rows.notna(), None).to_dict("records")
    found = sorted(rows, key=lambda row: row["record"])
    for row, old in zip(
        found, sorted(expected["rows"], key=lambda row: row["record"]), strict=True
    ):
        if old.get("window") == 8:
            del old["ci_low"], old["ci_high"]  # Shards store none: it is computed as they merge.
        assert {name: row[name] for name in old} == old


@pytest.mark.usefixtures("kenlm")
def test_its_jobs_are_skipped_and_its_files_are_left_as_they_were(run):
    before = entrolab.load_results("records")
    for words in JOBS:
        if not set(words) & {f"estimator={name}" for name in RAISED_SINCE}:
            status, _, err = run(*words, "results_dir=records")
            assert (status, "skipped" in err, "done" in err) == (0, True, False), words
    after = entrolab.load_results("records")
    assert sorted(after.bits.fillna(0)) == sorted(before.bits.fillna(0))
    assert set(after.query("estimator == 'shannon_word'")["corpus.path"]) == {"book.txt"}
    for old in (FIXTURE / "records").glob("*.json"):
        assert Path("records", old.name).read_bytes() == old.read_bytes()


def test_a_record_of_an_older_revision_is_superseded(run):
    assert "done" in run(*job("estimator.ranks=trials.csv"))[2]
    rows = entrolab.load_results("records").query("estimator == 'guessing' and kind == 'human'")
    assert rows.status.tolist() == ["superseded", "ok"]


def test_a_new_shard_completes_the_old_ones(run):
    words = job("estimator.shards=3")
    assert run(*words, "estimator.shard=1")[0] == 0
    assert run(*words, "estimator.shards=1", "estimator.shard=0", "results_dir=whole")[0] == 0
    [row] = entrolab.load_results("records").query("window == 4").itertuples()
    assert (row.status, row.bits) == ("ok", pytest.approx(entrolab.load_results("whole").bits[0]))


def test_a_new_fit_or_a_forced_job_takes_the_old_ones_place(run):
    n_rows = len(entrolab.load_results("records"))
    assert run("extrapolate", "records", "--form", "power")[0] == 0
    assert "done" in run(*job("estimator=context_mixing"), "force=true")[2]
    assert len(entrolab.load_results("records")) == n_rows


def test_a_subclass_is_not_given_its_parents_old_record(tmp_path):
    @dataclass(frozen=True)
    class Free(KneserNey):
        def estimate(self, corpus, context):
            yield entrolab.Estimate("held_out", "byte", 1, total_bits=0.0)

    corpus = entrolab.load_corpus(tmp_path / "book.txt")
    rows = entrolab.estimate(corpus, Free("word", [2, 3], "test"), tmp_path / "records")
    assert rows.bits.tolist() == [0]


def test_an_old_trained_model_is_reused_unless_its_preset_has_changed(run, monkeypatch):
    words = job("estimator=trained_transformer")
    assert run(*words, "estimator.scoring=dynamic")[0] == 0
    assert len(list(Path("records/models").iterdir())) == 1
    monkeypatch.setitem(recipe.PRESETS, "cpu", replace(recipe.PRESETS["cpu"], batch=5))
    assert "done" in run(*words)[2]
    assert len(list(Path("records/models").iterdir())) == 2


@pytest.mark.usefixtures("kenlm")
def test_no_number_changes_unless_its_revision_does(run):
    """These figures are not known to be right, only to be what stored records hold.

    If one has to change, raise the estimator's revision and add the new figures to revisions.json.
    """
    for words in JOBS:
        assert run(*words)[0] == 0
    known = json.loads(Path("revisions.json").read_text())
    for name, rows in entrolab.load_results("records").dropna(subset="bits").groupby("estimator"):
        known[f"{name} {rows.revision.iloc[0]}"] = sorted(rows.bits)
    known["guessing 2"] = known["guessing 1"]  # Only its lower bound changed.
    now = entrolab.load_results().dropna(subset="bits")
    packaged = {path.stem for path in EXAMPLE.glob("../../conf/estimator/*")}
    assert set(now.estimator) > packaged - {"custom"}
    for (name, revision), rows in now.groupby(["estimator", "revision"]):
        tolerance = 1e-3 if name == "trained_transformer" else 1e-5
        expected = known.get(f"{name} {revision}")
        assert sorted(rows.bits) == pytest.approx(expected, rel=tolerance), (
            name,
            sorted(rows.bits),
        )
