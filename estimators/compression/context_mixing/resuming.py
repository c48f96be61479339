"""Coding one document, with the model saved now and then and at Ctrl-C."""

import threading
import time

import numpy as np

from entrolab.arrays import Floats
from entrolab.estimator import Context
from entrolab.runtime.checkpoints import WORK_PER_SAVE
from entrolab.runtime.progress import Advance

from .byte_model import ByteModel

SECONDS_BEFORE_FIRST_SAVE = 120


def span_bits(
    model: ByteModel,
    n_primer_bytes: int,
    width: int,
    context: Context,
    stop: threading.Event,
    advance: Advance,
) -> Floats:
    """Return the bits of each `width` bytes after the primer, or NaN if `stop` is set first."""
    bits = np.zeros(-(-(len(model.data) - n_primer_bytes) // width))
    state = [bits, *model.arrays]
    context.checkpoint.restore_state(state)
    advance(position := int(model.position[0]))
    due = time.monotonic() + SECONDS_BEFORE_FIRST_SAVE

    def should_pause() -> bool:
        return stop.is_set() or time.monotonic() > due

    while True:
        for _, costs in model.predictions(context, should_pause):
            advance(len(costs))
            start, position = position - n_primer_bytes, position + len(costs)
            if len(spans := np.arange(max(start, 0), start + len(costs)) // width):
                sums = np.bincount(spans - spans[0], costs[-len(spans) :])
                bits[spans[0] : spans[-1] + 1] += sums
        if position == len(model.data):
            return bits
        began = time.monotonic()
        context.checkpoint.save_state(state)
        if stop.is_set():
            return np.full(len(bits), np.nan)
        due = began + max(SECONDS_BEFORE_FIRST_SAVE, WORK_PER_SAVE * (time.monotonic() - began))
