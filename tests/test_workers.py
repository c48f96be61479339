"""Running a model on threads, in forked processes, and on a device that is short of memory."""

import multiprocessing
import signal
import subprocess
import sys
import threading
from concurrent.futures import CancelledError
from types import SimpleNamespace

import naive
import pytest
import tiny_models
import torch
from texts import corpus_of, estimates, prose
from tiny_models import END

from entrolab import EntrolabError
from entrolab.estimators import Transformer
from entrolab.estimators.neural.loading import devices
from entrolab.estimators.neural.loading.lstm import Lstm, LstmConfig
from entrolab.estimators.neural.scoring import batches, workers

TEXT = prose(40).encode()

FORKING = """
import multiprocessing, sys
import entrolab
from entrolab.estimators import Transformer

def bits(_):
    corpus = entrolab.load_corpus(test=["zebra " * 100])
    return entrolab.estimate(corpus, Transformer(sys.argv[1], threads=2)).bits[0]

expected = bits(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map_async(bits, range(2)).get(60) == [expected] * 2
assert bits(0) == expected
"""


def test_a_forked_worker_scores_after_its_parent_has(tmp_path):
    model = tiny_models.save(tmp_path, "llama", hidden_size=128, max_position_embeddings=1024)
    subprocess.run([sys.executable, "-c", FORKING, model], check=True)


def test_ctrl_c_stops_the_passes_that_are_under_way():
    layer, started, stopped = torch.nn.Identity(), threading.Barrier(2), []

    def endless_pass(number):
        started.wait()
        if number == 0:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        with pytest.raises(CancelledError):
            [layer(None) for _ in range(10**7)]
        stopped.append(number)

    with pytest.raises(KeyboardInterrupt):
        workers.run_on_threads(endless_pass, range(2), 2)
    assert sorted(stopped) == [0, 1]


def test_ctrl_c_abandons_a_call_that_blocks():
    released = threading.Event()

    def blocked():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        released.wait()

    with pytest.raises(KeyboardInterrupt):
        workers.interruptibly(blocked)
    released.set()


@pytest.mark.parametrize("most_rows", [0, 1, 3])
def test_running_out_of_memory_halves_the_batch(tiny_model, monkeypatch, most_rows):
    score, sizes = batches._scores, []

    def within_memory(model, ids, windows):
        sizes.append(len(windows))
        if len(windows) > most_rows:
            raise torch.OutOfMemoryError
        return score(model, ids, windows)

    monkeypatch.setattr(batches, "_scores", within_memory)
    corpus, estimator = corpus_of(test=TEXT), Transformer(tiny_model, batch_size=8)
    if not most_rows:
        with pytest.raises(EntrolabError, match="ran out of memory"):
            estimates(corpus, estimator, 1)
        return
    expected = naive.transformer_bits(tiny_models.load(tiny_model), TEXT, END, 16, 8)
    assert estimates(corpus, estimator, 1)[0].spans.bits == pytest.approx(expected, abs=1e-4)
    assert sizes[:3] == [8, 4, 2]
    assert max(sizes[3:]) <= most_rows


def test_batch_sizing_allows_for_attention_that_grows_with_the_window():
    qwen3 = SimpleNamespace(hidden_size=1024, num_attention_heads=16)
    scores_and_softmax, feed_forward = 2 * 16 * 4096, 3 * 3072
    needed = scores_and_softmax + feed_forward
    assert needed < batches.floats_per_token(qwen3, 4096) < 2 * needed


def test_torchs_cached_blocks_count_as_free(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (10, 100))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 85)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 25)
    assert devices.free_bytes(torch.device("cuda")) == 10 + 85 - 25


def test_parallel_workers_take_turns_over_the_gpus(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch, "zeros", lambda _, device: SimpleNamespace(device=device))
    forking = multiprocessing.get_context("fork")
    chosen, all_chose = forking.SimpleQueue(), forking.Barrier(3)

    def choose():
        chosen.put((devices.choose_device("cuda"), devices.choose_device("cuda")))
        all_chose.wait()

    processes = [forking.Process(target=choose) for _ in range(3)]
    for step in ("start", "join"):
        for process in processes:
            getattr(process, step)()
    assert sorted(chosen.get() for _ in processes) == [(f"cuda:{i}",) * 2 for i in (0, 0, 1)]


def test_an_lstm_stays_in_float32_under_autocast():
    network, state = Lstm(LstmConfig()), []
    with torch.autocast("cpu", torch.bfloat16):
        logits = network(torch.tensor([[1, 2]]), state).logits
    assert (logits.dtype, state[0].dtype) == (torch.bfloat16, torch.float32)
