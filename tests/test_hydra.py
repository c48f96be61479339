"""What Hydra's manual shows works here too."""

import json
import os
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
import yaml
from texts import prose

import entrolab

BOOK = ["corpus.path=book.txt", "estimator.max_order=0"]
USUAL = """# @package _global_
defaults:
  - override /corpus: file
  - override /estimator: kneser_ney
corpus: {path: book.txt}
estimator: {orders: [2]}
"""


@pytest.fixture(autouse=True)
def book(tmp_path):
    (tmp_path / "book.txt").write_text(prose(1500))


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def results(folder="results/runs"):
    return entrolab.load_results(folder)


def command(*words, **environment):
    done = subprocess.run(
        [sys.executable, "-m", "entrolab.experiments", *words],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "words",
    [
        ["--config-dir", "mine", "experiment=usual"],
        ["--config-dir", "mine", "+experiment=usual"],
        ["experiment=mine/experiment/usual.yaml"],
    ],
)
def test_an_experiment_file_in_the_usual_form(run, words):
    write("mine/experiment/usual.yaml", USUAL)
    assert run(*words)[0] == 0
    assert results()[["corpus", "estimator", "order"]].values.tolist() == [
        ["book.txt", "kneser_ney", 2]
    ]
    assert run("-m", *words, "estimator.orders=[1],[3]")[0] == 0
    assert sorted(results().order) == [1, 2, 3]


@pytest.mark.parametrize("header", ["", "# @package _global_\n"])
@pytest.mark.parametrize(
    "words", [["experiment=mine/experiment/s.yaml"], ["-cd", "mine", "experiment=s"]]
)
def test_a_study_runs_with_or_without_the_package_line(run, header, words):
    study = {
        "common": ["corpus=file", "corpus.path=book.txt"],
        "jobs": [["estimator.max_order=0"], ["estimator=kneser_ney", "estimator.orders=[2]"]],
    }
    write("mine/experiment/s.yaml", header + yaml.safe_dump(study))
    assert run(*words)[0] == 0
    assert sorted(results().estimator) == ["kneser_ney", "shannon"]
    assert "kneser" in Path("results/runs/s.md").read_text()


@pytest.mark.parametrize("flag", ["--config-path", "--config-dir"])
def test_a_primary_config_of_ones_own(run, flag):
    own = USUAL.replace("defaults:", "defaults:\n  - entrolab\n  - _self_").replace("/", "")
    write("mine/paper.yaml", own + "results_dir: paper")
    assert run(flag, "mine", "--config-name", "paper")[0] == 0
    assert results("paper").order.tolist() == [2]


def test_hydras_flags_show_and_run_nothing(run):
    assert yaml.safe_load(run("--cfg", "hydra")[1])["hydra"]["job"]["name"] == "entrolab"
    words = ["labels.of=${estimator.unit}", "estimator.unit=word", "--cfg", "job"]
    assert yaml.safe_load(run(*words)[1])["labels"] == {"of": "${estimator.unit}"}
    assert yaml.safe_load(run(*words, "--resolve")[1])["labels"] == {"of": "word"}
    resolved = yaml.safe_load(run("results_dir=out", "--cfg", "hydra", "--resolve")[1])
    assert resolved["run"]["dir"].startswith("out/launch-")
    assert "estimator/shannon" in command("--info", "defaults")
    assert "EntrolabSweeper" in command("--info", "plugins")
    assert run("--version")[1].startswith("entrolab 0.")
    assert not Path("results").exists()


def test_tab_completion(run):
    assert "complete -o nospace" in command("-sc", "install=bash")
    assert command("-sc", "query=bash", COMP_LINE="entrolab estimator=kne").split() == [
        "estimator=kneser_ney"
    ]
    assert command("-sc", "query=bash", COMP_LINE="entrolab estimator.max_").split() == [
        "estimator.max_order="
    ]


@pytest.mark.parametrize(
    "words",
    [
        ["hydra.mode=MULTIRUN", "alphabet=shannon26,shannon27"],
        ["-m", "+hydra.sweeper.params.alphabet='shannon26,shannon27'"],
        ["-m", "alphabet=glob(shannon*)"],
        ["experiment=grid.yaml"],
    ],
)
def test_each_way_to_ask_for_a_sweep(run, words):
    grid = {"mode": "MULTIRUN", "sweeper": {"params": {"alphabet": "shannon26,shannon27"}}}
    write("grid.yaml", "# @package _global_\n" + yaml.safe_dump({"hydra": grid}))
    assert run("corpus=file", *BOOK, *words)[0] == 0
    assert sorted(results().alphabet) == ["shannon26", "shannon27"]


@pytest.mark.parametrize("mode", [[], ["-m"]])
def test_a_deleted_key_has_its_python_default(run, mode):
    write("mine/experiment/usual.yaml", USUAL + "labels: {draft: 1}")
    assert (
        run(*mode, "-cd", "mine", "experiment=usual", "~estimator.orders", "~labels.draft")[0] == 0
    )
    assert results().order.tolist() == list(entrolab.estimators.KneserNey().orders)
    assert "draft" not in results()


@pytest.mark.parametrize(("mode", "key"), [([], "hydra.run.dir"), (["-m"], "hydra.sweep.dir")])
def test_a_job_in_its_own_folder_reads_and_stores_where_it_was_told(run, mode, key):
    words = [f"{key}=work", "hydra.job.chdir=true", "hydra.output_subdir=.hydra"]
    assert run(*mode, *BOOK, *words)[0] == 0
    assert results().corpus.tolist() == ["book.txt"]
    [saved] = Path("work").rglob("config.yaml")
    assert yaml.safe_load(saved.read_text())["corpus"]["path"] == "book.txt"


def test_every_callback_is_called(run):
    write(
        "mine/listener.py",
        """
from hydra.experimental.callback import Callback

class Listener(Callback):
    def __init__(self, path):
        self.path = path

def hook(event):
    def note(self, config, job_return=None, **_):
        with open(self.path, "a") as log:
            print(event, *(job_return.return_value.rows.alphabet if job_return else ()), file=log)
    setattr(Listener, f"on_{event}", note)

for scope in ("run", "multirun", "job"):
    hook(f"{scope}_start"), hook(f"{scope}_end")
""",
    )
    words = ["-cd", "mine", *BOOK, "+hydra.callbacks.l={_target_:listener.Listener,path:log}"]
    assert run(*words)[0] == run("-m", *words, "alphabet=shannon26,shannon27")[0] == 0
    assert Path("log").read_text().splitlines() == [
        *("run_start", "job_start", "job_end raw", "run_end raw"),
        *("multirun_start", "job_start", "job_end shannon26", "job_start", "job_end shannon27"),
        "multirun_end",
    ]


def test_a_nested_target_is_built_and_tells_jobs_apart(run):
    write(
        "mine/priced.py",
        """
from dataclasses import dataclass
from entrolab import Estimate, Identity

@dataclass(frozen=True)
class Price:
    bits: float

@dataclass(frozen=True)
class Priced:
    price: object = None
    split: str = "all"

    def identify(self, corpus):
        return Identity("priced")

    def estimate(self, corpus, context):
        n_bytes = len(corpus.split(self.split))
        return [Estimate("in_sample", "byte", n_bytes, total_bits=self.price.bits * n_bytes)]
""",
    )
    write(
        "mine/estimator/priced.yaml",
        "_target_: priced.Priced\nprice: {_target_: priced.Price, bits: 1}",
    )
    words = ["-cd", "mine", "corpus.path=book.txt", "estimator=priced", "estimator.price.bits=3,5"]
    status, out, _ = run("-m", *words)
    assert (status, sorted(results().bits_per_byte)) == (0, [3, 5]), out


@pytest.mark.parametrize("mode", [[], ["-m"]])
def test_resolvers_work_in_what_is_typed(run, monkeypatch, tmp_path, mode):
    monkeypatch.setenv("DATA", str(tmp_path))
    assert run(*mode, "results_dir=out/${now:%Y}", "corpus.path=${oc.env:DATA}/book.txt")[0] == 0
    assert set(results(f"out/{date.today().year}").corpus) == {"book.txt"}


def test_names_and_text_from_files_are_never_resolved(run):
    name = "${oc.env:HOME}"
    write(f"texts/{name}.jsonl", json.dumps({"text": "abab", "domain": name}))
    assert run("-m", "corpus.path=glob(texts)", "estimator=compressor")[0] == 0
    assert run("export", "-o", "again.yaml")[0] == 0
    assert run("experiment=again.yaml", "results_dir=again")[0] == 0
    rows = entrolab.load_results("again", by="domain")
    assert rows[["corpus", "domain"]].values.tolist() == [[f"{name}.jsonl", name]]


def test_a_key_that_an_interpolation_reads_is_allowed(run):
    assert run("-m", "corpus.path=book.txt", "+n=0,1", "estimator.max_order=${n}")[0] == 0
    assert sorted(results().order) == [0, 0, 1]


def test_optuna_minimises_bits_on_the_validation_text(run):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    words = [
        "corpus.path=book.txt",
        "estimator=kneser_ney",
        "estimator.orders=[${n}]",
        "+n=range(1,5)",
    ]
    search = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=6", "hydra.sweeper.sampler.seed=0"]
    status, _, err = run("-m", *words, *search, "hydra.sweep.dir=search")
    assert status == 0, err
    rows = results()
    assert set(rows.split) == {"valid"}
    assert rows.order.nunique() > 1
    best = rows.loc[rows.bits.idxmin()]
    found = yaml.safe_load(Path("search/optimization_results.yaml").read_text())
    assert (found["best_params"], found["best_value"]) == ({"+n": best.order}, best.bits_per_char)


def test_a_label_may_be_any_text(run):
    assert run("-m", *BOOK, "labels.language=Français,中文 (简体)")[0] == 0
    assert results().language.tolist() == ["Français", "中文 (简体)"]


def test_an_objective_that_no_row_has_stops_the_search(run):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    words = ["corpus.path=book.txt", "estimator.max_order=range(3)", "objective=bpc"]
    status, _, err = run("-m", *words, "hydra/sweeper=optuna")
    assert (status, err.count("objective=bpc")) == (2, 1)
