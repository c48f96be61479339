"""Ctrl-C: the command stops within seconds, and says truly what has been kept."""

import os
import signal
import socket
import sys
import threading
import time

from entrolab.records.store import Store
from entrolab.runtime.atomic import is_writing

from .messages import say

GRACE_SECONDS = 2
INTERRUPTED = 130

_sweep: list[tuple[Store, float]] = []
"""The results folder and the launch time of the sweep that is running, if one is."""


def note_sweep(store: Store, launched: float) -> None:
    _sweep[:] = [(store, launched)]


def what_was_saved() -> str:
    if not _sweep:
        return ""
    [(store, launched)] = _sweep
    n_finished, is_part_way = store.written_since(launched)
    finished = [f"{n_finished} finished job{'s' * (n_finished > 1)}"] * bool(n_finished)
    if not (saved := finished + ["the progress of an unfinished one"] * is_part_way):
        return "No job had finished."
    return (
        f"Saved in {store.folder}: {' and '.join(saved)}. The same command carries on from there."
    )


def say_stopped() -> None:
    say(f"entrolab: stopped. {what_was_saved()}".rstrip())


def leave_at_once() -> None:
    """Python itself would wait for the threads that are still inside compiled code."""
    sys.stdout.flush()
    if sys.stderr.isatty():
        sys.stderr.write("\x1b[?25h")  # A progress bar may have hidden the cursor.
    sys.stderr.flush()
    os._exit(INTERRUPTED)


def watch_for_interrupt() -> None:
    """Python hears Ctrl-C only between its own steps, and a compiled step can take minutes."""
    listening, signalled = socket.socketpair()
    signalled.setblocking(False)
    signal.set_wakeup_fd(signalled.detach(), warn_on_full_buffer=False)

    def watch() -> None:
        while listening.recv(1) != bytes([signal.SIGINT]):
            pass
        time.sleep(GRACE_SECONDS)
        while is_writing():
            time.sleep(0.2)
        say_stopped()
        leave_at_once()

    threading.Thread(target=watch, daemon=True).start()
