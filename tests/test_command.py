import os
import subprocess
import sys
from pathlib import Path

import pytest
from texts import prose

import entrolab

BOOK = ["corpus=file", "corpus.path=book.txt"]
ESTIMATORS = sorted(
    {path.stem for path in Path(__file__).parents[1].glob("conf/estimator/*.yaml")} - {"custom"}
)


@pytest.fixture(autouse=True)
def book(tmp_path):
    (tmp_path / "book.txt").write_text(prose(1500))


def results():
    return entrolab.load_results("results/runs")


@pytest.mark.usefixtures("kenlm")
def test_a_sweep_takes_each_estimators_settings_as_typed_and_then_skips(run):
    words = ["-m", *BOOK, "estimator=shannon,kneser_ney,kenlm", "estimator.max_order=1"]
    words += ["estimator.orders=[3,5]", "estimator.unit=byte,word"]
    status, table, err = run(*words)
    assert (status, err.count("done")) == (0, 6)
    orders = results().dropna(subset="order").groupby("estimator")["order"].agg(sorted).to_dict()
    assert orders == {"shannon": [0, 0, 1, 1], "kneser_ney": [3, 3, 5, 5], "kenlm": [3, 3, 5, 5]}
    status, again, err = run(*words)
    assert (status, again, err.count("skipped")) == (0, table, 6)
    assert run(*words, "force=true")[2].count("done") == 6
    assert len(list(Path("results/runs").iterdir())) == 6


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-m", "estimator=shannon,kneser_ney", "estimator.window=4"], "setting estimator.window"),
        (["estimator.max_ordr=4"], "Did you mean estimator.max_order"),
        (["estimator=shanon"], "Did you mean shannon"),
        (["experiment=quikstart"], "Did you mean quickstart"),
        (["reprot"], "Did you mean report"),
        (["corpus=wikitex2"], "Did you mean wikitext2"),
        (["corpus=ptb", "corpus.path=book.txt"], "corpus=file"),
        (["+estimator.extra=1"], "labels.extra"),
        (["+step=1"], "labels.step"),
        (["corpus.path=glob(*.txt)"], "Add -m"),
        (["-m", "+step=1,2"], "labels.step"),
        (["estimator=shannon,kenlm"], "Add -m"),
        (["corpus=file", "corpus.path=My", "book.txt"], "quote"),
        (["estimator.unit=(a"], "\"estimator.unit='(a'\""),
        (["reslts_dir=x"], "reslts_dir"),
        (["results_dir=book.txt"], "Not a directory"),
        (["hydra/launcher=abacus"], "abacus"),
    ],
)
def test_a_mistyped_command_runs_nothing(run, words, message):
    status, out, err = run(*words)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["corpus=file", "corpus.path=absent.txt"], "absent.txt: No such file"),
        (["corpus=file", "corpus.path=empty.txt"], "empty.txt is empty"),
        (["corpus=file", "corpus.path=latin.txt"], "Set corpus.encoding"),
        (["corpus=file"], "corpus.path"),
        ([*BOOK, "corpus.encoding=klingon"], "klingon"),
        (
            ["estimator=transformer", "estimator.model=./no/such/model"],
            "Cannot load ./no/such/model",
        ),
        (["estimator.max_order=-1"], "from 0 to 10000"),
        (["estimator.max_order=2.5"], "whole number"),
        (["estimator.unit=letter"], "The choices are byte, char"),
        (["estimator.threads=0"], "estimator.threads"),
        (["estimator.split=tset"], "Did you mean test"),
        (["estimator=kneser_ney", "estimator.orders=[]"], "estimator.orders"),
        (["alphabet=shannon26", "estimator.unit=word"], "no words"),
    ],
)
def test_a_failed_job_gives_a_message_a_failed_row_and_no_number(run, words, message):
    Path("empty.txt").touch()
    Path("latin.txt").write_bytes(b"caf\xe9 noir")
    status, out, err = run(*words)
    assert status == 1
    assert (out + err).count(message) == 1
    assert "Traceback" not in out + err
    [row] = results().itertuples()
    assert row.status == "failed"
    assert message in row.error
    assert results().bits.isna().all()


def test_a_failure_spares_other_jobs_and_is_removed_by_success(run):
    words = ["-m", "corpus=file", "corpus.path=later.txt,book.txt", "estimator.max_order=0"]
    assert run(*words)[0] == 1
    assert sorted(results().status) == ["failed", "ok"]
    Path("later.txt").write_text("now here")
    assert run(*words, "estimator.threads=1")[0] == 0
    assert list(results().status) == ["ok", "ok"]


@pytest.mark.parametrize(
    "name",
    [
        "Mémoires (1).txt",
        "a,b=[c].txt",
        "${oc.env:HOME}.txt",
        "it's \\${x}\\",
        "007",
        "[red]x",
        "'q'",
    ],
)
def test_any_file_name_works_as_typed(run, name):
    Path(name).write_text("abab")
    folder = f"out {name.replace('$', '')}"  # No such folder exists, so a resolver would apply.
    status, out, _ = run("-m", "corpus=file", f"corpus.path={name}", f"results_dir={folder}")
    assert status == 0
    assert name in out
    assert set(entrolab.load_results(folder).corpus) == {name}


def test_hydras_own_quoting_works_too(run):
    Path("a b.txt").write_text("abab")
    assert run("-m", "corpus=file", "corpus.path='a b.txt',book.txt")[0] == 0
    assert set(results().corpus) == {"a b.txt", "book.txt"}


def test_only_bounds_on_the_same_text_are_ranked(run):
    words = ["estimator=shannon,kneser_ney", "estimator.orders=[1,3]", "estimator.split=valid,test"]
    _, out, _ = run("-m", *BOOK, *words, "estimator.max_order=9")
    marked = [line.split() for line in out.splitlines() if " * " in line]
    best = results().query("kind == 'held_out'").sort_values("bits").groupby("split").head(1)
    assert sorted((int(m[2]), m[3]) for m in marked) == sorted(
        zip(best.order, best.split, strict=True)
    )


def test_quickstart_without_a_network_keeps_the_other_rows(tmp_path):
    offline = os.environ | {"HF_HOME": str(tmp_path / "empty"), "HF_ENDPOINT": "http://127.0.0.1:9"}
    command = [sys.executable, "-m", "entrolab.experiments", "experiment=quickstart"]
    done = subprocess.run(command, cwd=tmp_path, env=offline, capture_output=True, text=True)
    assert done.returncode == 1
    assert "cannot be reached" in done.stdout
    rows = entrolab.load_results(tmp_path)
    found = set(zip(rows.estimator, rows.status, strict=True))
    assert found == {("shannon", "ok"), ("kneser_ney", "ok"), ("transformer", "failed")}
    assert (tmp_path / "results/runs/quickstart-context_length.png").stat().st_size > 10_000


@pytest.mark.parametrize("name", ESTIMATORS)
def test_yaml_and_python_have_the_same_settings_and_defaults(run, name):
    import dataclasses

    import yaml

    from entrolab.corpora.loading import build

    config = yaml.safe_load(run(f"estimator={name}", "--cfg")[1])["estimator"]
    estimator = build("estimator", config)
    assert estimator == type(estimator)()
    assert config.keys() - {"_target_"} == {field.name for field in dataclasses.fields(estimator)}


def test_help_lists_every_choice(run):
    status, out, _ = run("--help")
    assert status == 0
    for name in ("enwik8", "markov", "shannon27", "mixture", "tightest", "play", "examples"):
        assert name in out
