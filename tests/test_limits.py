import json
import subprocess
import sys
from pathlib import Path

import pytest
import tiny_models
import zstandard
from texts import corpus_of, prose

import entrolab
from entrolab import EntrolabError
from entrolab.estimators import KenLM, KneserNey, Shannon, Transformer
from entrolab.estimators.ngram import limits
from entrolab.runtime import machine


@pytest.fixture
def small_machine(monkeypatch):
    monkeypatch.setattr(machine, "ALWAYS_FITS_BYTES", 0)
    for module in (machine, limits):
        monkeypatch.setattr(module, "available_memory", lambda: 800_000)


@pytest.mark.usefixtures("small_machine")
@pytest.mark.parametrize(
    ("estimator", "way_out"),
    [(Shannon("byte", split="all"), "split=test"), (KneserNey("word"), "lmplz")],
)
def test_a_job_that_cannot_fit_names_its_need_and_the_way_out(estimator, way_out):
    with pytest.raises(EntrolabError, match=f"needs about .* GB of memory.*{way_out}"):
        entrolab.estimate(corpus_of(train=prose(19_000), test="a b"), estimator)


@pytest.mark.usefixtures("small_machine", "kenlm")
def test_the_way_out_works_where_the_model_does_not_fit_either(program, monkeypatch):
    from entrolab.estimators.ngram import kenlm_library

    corpus = corpus_of(train=prose(19_000), test=prose(100, seed=1))
    estimator = KenLM("word", 3, lmplz=program("lmplz"))
    loaded = entrolab.estimate(corpus, estimator).bits[0]
    opened, load = [], kenlm_library.load
    monkeypatch.setattr(kenlm_library, "available_memory", lambda: 1000)
    monkeypatch.setattr(kenlm_library, "load", lambda *a: opened.append(a[0].name) or load(*a))
    assert entrolab.estimate(corpus, estimator).bits[0] == pytest.approx(loaded)
    assert opened == ["model.bin"]


def test_a_model_that_cannot_fit_is_refused_before_it_is_read(tmp_path):
    config = Path(tiny_models.save(tmp_path, "gpt2"), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"n_embd": 2**20}))
    with pytest.raises(EntrolabError, match=r"needs about 10\d{4}\.\d GB"):  # 24 d² × 4 bytes.
        entrolab.estimate(corpus_of(test="a"), Transformer(tmp_path))


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -v")
def test_a_cap_on_the_process_counts():
    code = "from entrolab.runtime.machine import available_memory; print(available_memory())"
    capped = ["bash", "-c", 'ulimit -v 2000000; OPENBLAS_NUM_THREADS=1 "$0" -c "$1"']
    assert 0 < int(subprocess.check_output([*capped, sys.executable, code])) < 2.048e9


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["corpus=file", "corpus.path=bomb.zst"], "100 times its size"),
        (["corpus=file", "corpus.path=huge.txt"], "16 GB, which is the limit"),
        (["corpus=file", "corpus.path=large.txt"], "needs about"),
        (["estimator.max_order=1000000"], "from 0 to 10000"),
        (["estimator=kneser_ney", "estimator.orders=1000000"], "10000"),
        (["estimator=transformer", "estimator.window=1000000000"], "from 1 to 1048576"),
    ],
)
def test_input_past_a_limit_is_refused_within_a_cap_on_memory_and_time(tmp_path, words, message):
    (tmp_path / "bomb.zst").write_bytes(zstandard.compress(b"a" * 10**7) * 5000)
    for name, size in (("huge.txt", 17 * 10**9), ("large.txt", 5 * 10**9)):
        with (tmp_path / name).open("wb") as sparse:
            sparse.truncate(size)
    script = 'ulimit -v 3000000 -t 30; OPENBLAS_NUM_THREADS=1 "$0" -m entrolab.experiments "$@"'
    command = ["bash", "-c", script, sys.executable, *words]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert message in done.stdout
