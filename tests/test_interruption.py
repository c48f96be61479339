"""Ctrl-C and forked workers."""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from texts import corpus_of, prose

import entrolab
from entrolab.estimators import ContextMixing, MatchLength, Shannon
from entrolab.estimators.compression.context_mixing import byte_model, mixer

STUCK = """
import ctypes, os, signal
from dataclasses import dataclass
from entrolab.estimators import Shannon

@dataclass(frozen=True)
class Stuck(Shannon):
    def estimate(self, corpus, context):
        if self.max_order == 2:  # A lock that is taken twice is compiled code that never returns.
            libc, lock = ctypes.CDLL(None), ctypes.create_string_buffer(64)
            libc.pthread_mutex_lock(lock)
            os.system(f"(sleep 0.3; kill -INT {os.getpid()}) &")
            libc.pthread_mutex_lock(lock)
        return super().estimate(corpus, context)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs glibc's locks")
@pytest.mark.parametrize(
    ("orders", "said"), [("2,1", "No job had finished"), ("1,2", "1 finished job")]
)
def test_ctrl_c_stops_compiled_code_and_says_what_was_saved(tmp_path, orders, said):
    (tmp_path / "stuck.py").write_text(STUCK)
    command = [sys.executable, "-m", "entrolab.experiments", "-m", f"estimator.max_order={orders}"]
    command.append("estimator._target_=stuck.Stuck")
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 130
    assert said in done.stderr


def test_ctrl_c_does_not_wait_for_a_compressor():
    release = threading.Event()

    def compress(stop):
        os.kill(os.getpid(), signal.SIGINT)
        release.wait(60)

    with pytest.raises(KeyboardInterrupt):
        entrolab.Context().stoppably(compress)
    assert not release.is_set()
    release.set()


@pytest.mark.parametrize("primed", [False, True])
@pytest.mark.parametrize("n_documents", [1, 2])
def test_context_mixing_resumes_within_a_document_to_the_same_bits(
    tmp_path, monkeypatch, primed, n_documents
):
    monkeypatch.setattr(byte_model, "CHUNK_BYTES", 64)
    corpus = corpus_of(train=prose(50, 9), test=[prose(900, seed) for seed in range(n_documents)])
    chunks, mix, stop_at = [], mixer.Mixer.mix, None

    def counted(*arguments):
        chunks.append(arguments[2])
        if len(chunks) == stop_at:
            os.kill(os.getpid(), signal.SIGINT)
            threading.Event().wait(0.5)
        return mix(*arguments)

    monkeypatch.setattr(mixer.Mixer, "mix", counted)
    estimator = ContextMixing(primed, threads=1)
    expected, n_chunks = entrolab.estimate(corpus, estimator).bits[0], len(chunks)
    stop_at = 2 * n_chunks - 30
    with pytest.raises(KeyboardInterrupt):
        entrolab.estimate(corpus, estimator, tmp_path)
    assert len(chunks) < 2 * n_chunks
    assert entrolab.estimate(corpus, estimator, tmp_path).bits[0] == expected
    assert len(chunks) == 2 * n_chunks
    assert not list(Path(tmp_path).glob("*.partial*"))


def last_bits(estimator):
    text = bytes(random.Random(0).choices(b"abcd ", k=300_000))
    return entrolab.estimate(corpus_of(all=text), estimator).bits.iloc[-1]


@pytest.mark.parametrize("estimator", [MatchLength(), Shannon(max_order=70)], ids=str)
def test_a_forked_worker_does_not_hang(estimator):
    expected = last_bits(estimator)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(last_bits, [estimator]).get(timeout=60) == pytest.approx(
            expected, nan_ok=True
        )
