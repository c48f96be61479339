"""Sweeps in real processes: launchers, kills, full disks, shards and users' own classes."""

import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest
import tiny_models
from texts import corpus_of, prose

import entrolab
from entrolab.estimators import Transformer
from entrolab.estimators.neural.scoring import batches as scoring
from entrolab.estimators.neural.scoring import windows
from entrolab.records.store import read_record
from entrolab.runtime.machine import available_cores

OWN = Path(__file__).parents[1] / "docs/example"
BOOK = ["corpus=file", "corpus.path=book.txt"]
COMMAND = [str(Path(sys.executable).with_name("entrolab"))]
VARIES = ["seconds", "record", "job_key"]

TROUBLE = """
import os, signal
from dataclasses import dataclass
from pathlib import Path
from uniform import Uniform

@dataclass(frozen=True)
class Trouble(Uniform):
    how: str = "raise"

    def estimate(self, corpus, context):
        if Path("trouble").exists():
            os.kill(os.getpid(), signal.SIGKILL) if self.how == "kill" else 1 / 0
        return super().estimate(corpus, context)
"""


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("book.txt").write_text(prose(1500))
    shutil.copytree(OWN, "own")
    Path("own/trouble.py").write_text(TROUBLE)
    Path("own/estimator/trouble.yaml").write_text("_target_: trouble.Trouble\nhow: raise\n")


def command(*words, before=()):
    return subprocess.run([*before, *COMMAND, "-cd", "own", *words], capture_output=True, text=True)


def results(folder="results/runs"):
    return entrolab.load_results(folder).drop(columns=VARIES)


def loopback_only():
    """A network of its own, since Ray listens on every interface and probes for cloud hosts."""
    words = [
        "unshare",
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
        "-",
    ]
    if not shutil.which("unshare") or subprocess.run([*words, "true"]).returncode:
        pytest.skip("needs a network namespace")
    return [*words, "env", "RAY_USAGE_STATS_ENABLED=0"]


RAY = ["+hydra.launcher.ray.init.include_dashboard=false", "+hydra.launcher.ray.init.num_cpus=2"]


@pytest.mark.parametrize(
    ("launcher", "options"), [("joblib", []), ("submitit_local", []), ("ray", RAY)]
)
def test_a_launcher_gives_the_records_of_a_serial_run(launcher, options):
    if not find_spec(launcher.removesuffix("_local")):
        pytest.skip(f"needs the {launcher} launcher")
    words = ["-m", *BOOK, "estimator=shannon,kneser_ney,uniform", "estimator.orders=[2,3]"]
    assert command(*words, "results_dir=serial").returncode == 0
    isolated = loopback_only() if launcher == "ray" else ()
    done = command(*words, f"hydra/launcher={launcher}", *options, before=isolated)
    assert done.returncode == 0, done.stderr
    assert "kneser_ney" in done.stdout
    pd.testing.assert_frame_equal(results(), results("serial"))
    threads = {read_record(p).provenance.threads for p in Path("results/runs").glob("*.json")}
    assert threads == {max(1, available_cores() // 3)}


@pytest.mark.parametrize(
    ("how", "launcher", "status"),
    [("raise", "basic", 1), ("kill", "basic", -signal.SIGKILL), ("kill", "joblib", 2)],
)
def test_a_dying_job_loses_no_other_and_a_rerun_does_only_the_rest(how, launcher, status):
    words = ["-m", *BOOK, "estimator=shannon,trouble", f"estimator.how={how}"]
    if launcher == "joblib":
        pytest.importorskip("joblib")
        assert command(*BOOK).returncode == 0
    Path("trouble").touch()
    workers = ["hydra.launcher.n_jobs=2"] * (launcher == "joblib")
    done = command(*words, f"hydra/launcher={launcher}", *workers)
    assert done.returncode == status
    assert "Traceback" not in done.stderr
    assert set(results().query("status == 'ok'").estimator) == {"shannon"}
    Path("trouble").unlink()
    said = command(*words).stderr
    assert (said.count("skipped"), said.count("done")) == (1, 1)
    assert set(results().status) == {"ok"}


def test_a_full_disk_leaves_no_partial_record():
    words = ["-m", *BOOK, "estimator.max_order=100,1"]
    assert command(*words, "results_dir=compiled").returncode == 0
    done = command(*words, before=["bash", "-c", 'ulimit -f 4; exec "$@"', "-"])
    assert done.returncode == 1
    assert "File too large" in done.stdout
    assert sorted(results().status) == ["failed", "ok", "ok"]
    assert len(list(Path("results/runs").iterdir())) == 2


def test_two_sweeps_share_a_folder():
    words = [*COMMAND, "-m", *BOOK, "estimator.max_order=1,2,3,4"]
    running = [subprocess.Popen(words, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in running] == [0, 0]
    assert len(list(Path("results/runs").iterdir())) == 4
    assert len(results()) == 2 + 3 + 4 + 5


def test_a_users_own_corpus_estimator_and_study():
    done = command("experiment=baseline")
    assert done.returncode == 0, done.stderr
    uniform = results().query("estimator == 'uniform'")
    assert (uniform.corpus.tolist(), uniform.bits_per_byte.tolist()) == (["squares"], [8])
    assert Path("results/runs/baseline-bounds.png").exists()


def test_a_users_config_wins_over_a_packaged_one():
    Path("own/estimator/shannon.yaml").write_text("_target_: uniform.Uniform\n")
    assert command(*BOOK).returncode == 0
    assert set(results().estimator) == {"uniform"}


@pytest.fixture
def rotary(tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "CHAIN_WINDOWS", 2)
    return tiny_models.save(tmp_path / "model", "llama")


@pytest.mark.parametrize("protocol", ["strided", "memory", "hf_guide", "lm_eval"])
def test_shards_merge_into_the_unsharded_row(run, rotary, protocol):
    words = ["-m", *BOOK, "estimator=transformer", f"estimator.model={rotary}"]
    words.append(f"estimator.protocol={protocol}")
    run(*words, "results_dir=whole")
    status, out, _ = run(*words, "estimator.shards=3", "estimator.shard=0,2")
    assert (status, results().status.tolist()) == (0, ["incomplete"])
    assert results().bits.isna().all()
    assert "2 of 3 shards are here. Still to run: shard 1." in out
    out = run(*words, "estimator.shards=3", "estimator.shard=1")[1]
    merged, whole = (
        results(f).drop(columns=["by_context", "blocks"], errors="ignore")
        for f in ("results/runs", "whole")
    )
    pd.testing.assert_frame_equal(
        merged, whole.drop(columns="memorised_share", errors="ignore"), rtol=1e-6
    )
    assert f"{whole.bits_per_char[0]:.4f}" in out
    if protocol == "strided":
        rows = (entrolab.load_results(folder) for folder in ("results/runs", "whole"))
        assert entrolab.compare(*rows).ci_high == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("protocol", ["strided", "memory"])
def test_an_interrupted_job_resumes_from_its_finished_blocks(rotary, monkeypatch, protocol):
    monkeypatch.setattr("entrolab.runtime.checkpoints.WORK_PER_SAVE", 0)
    corpus = corpus_of(test="x" + prose(40))
    estimator = Transformer(rotary, protocol=protocol, batch_size=1, threads=1)
    calls, score, limit = [], scoring._scores, None

    def counted(*arguments):
        if len(calls) == limit:
            raise KeyboardInterrupt
        calls.append(arguments)
        return score(*arguments)

    monkeypatch.setattr(scoring, "_scores", counted)
    expected, n_blocks = entrolab.estimate(corpus, estimator).bits[0], len(calls)
    limit = n_blocks + 16
    with pytest.raises(KeyboardInterrupt):
        entrolab.estimate(corpus, estimator, "out")
    limit = None
    assert entrolab.estimate(corpus, estimator, "out").bits[0] == pytest.approx(expected)
    assert len(calls) == 2 * n_blocks
    assert not list(Path("out").glob("*.partial.npy"))


def test_a_failed_window_does_not_leave_the_next_waiting(rotary, monkeypatch):
    def fail_second(model, ids, batch, cache):
        if batch[0].first == 16:
            raise MemoryError
        return score(model, ids, batch, cache)

    score = scoring._scores
    monkeypatch.setattr(scoring, "_scores", fail_second)
    with pytest.raises(MemoryError):
        entrolab.estimate(
            corpus_of(test=prose(40)), Transformer(rotary, protocol="memory", threads=3)
        )


def test_consecutive_jobs_load_once_and_a_failure_frees_the_model(run, tiny_model, monkeypatch):
    import weakref

    from entrolab.corpora import files
    from entrolab.estimators.neural.loading import pretrained

    networks, alive, reads = [], [], []
    read_network, members = pretrained.read_network, files.members

    def noted(*arguments):
        alive.extend(network() is not None for network in networks)
        network = read_network(*arguments)
        networks.append(weakref.ref(network))
        return network

    monkeypatch.setattr(pretrained, "read_network", noted)
    monkeypatch.setattr(files, "members", lambda path: reads.append(path) or members(path))
    words = ["estimator=transformer", f"estimator.model={tiny_model}", "estimator.window=4,8,99,16"]
    assert run("-m", *BOOK, *words)[0] == 1
    assert (len(networks), len(reads), alive) == (2, 2, [False])
