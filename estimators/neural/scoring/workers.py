"""The threads that run a model: how many, how they stop at Ctrl-C, and how they survive a fork."""

import ctypes
import os
import platform
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from entrolab.errors import EntrolabError
from entrolab.estimator import Context

T = TypeVar("T")
_stopped: ContextVar[threading.Event | None] = ContextVar("stopped", default=None)


def raise_if_stopped(*_: object) -> None:
    if (stopped := _stopped.get()) is not None and stopped.is_set():
        raise CancelledError


def run_on_threads(work: Callable[[T], None], items: Sequence[T], n_threads: int) -> None:
    """After an interrupt or a failure, the passes that are under way stop at their next layer."""
    if n_threads == 1:
        for item in items:
            work(item)
        return
    stopped = threading.Event()
    pool = ThreadPoolExecutor(n_threads, initializer=_stopped.set, initargs=(stopped,))
    with register_module_forward_pre_hook(raise_if_stopped), pool:
        try:
            list(pool.map(work, items))
        finally:
            stopped.set()


def interruptibly(call: Callable[[], T]) -> T:
    """Return the result of a call that would block signals. An interrupt abandons it."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([result], 0.1).done:
        raise_if_stopped()
    return result.result()


@contextmanager
def computing(context: Context) -> Iterator[None]:
    """Within this torch has the job's threads, and running out of memory is a plain message."""
    before = torch.get_num_threads()
    torch.set_num_threads(context.threads)
    _keep_freed_memory()
    try:
        yield
    except torch.OutOfMemoryError:
        raise EntrolabError(
            "The device ran out of memory. Lower estimator.window, or use a smaller model."
        ) from None
    finally:
        torch.set_num_threads(before)


def _keep_freed_memory() -> None:
    """glibc would give each layer's activations back to the system, and fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        top_pad, mmap_threshold = -2, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(top_pad, 1 << 26)
        libc.mallopt(mmap_threshold, 1 << 25)


def _release_openmp_threads() -> None:
    """A forked child would wait for ever on GNU OpenMP's threads, which it does not inherit."""
    if pause := getattr(ctypes.CDLL(None), "omp_pause_resource_all", None):
        pause(1)  # omp_pause_soft. The threads start again when they are next needed.


if platform.system() == "Linux":
    os.register_at_fork(before=_release_openmp_threads)
