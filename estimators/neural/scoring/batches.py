"""Running many windows through a model: in batches on a GPU, and one to a core on a CPU."""

import ctypes
import math
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from entrolab.arrays import Floats, Ints
from entrolab.errors import EntrolabError
from entrolab.estimator import Context

from ..loading.model import LanguageModel
from .heads import Batch
from .kv_cache import KVCache, LayerFutures, layer_futures, require_rotary
from .windows import Window

CPU_BATCH_TOKENS = 1024
GPU_BATCH_TOKENS = 1 << 16
FLOATS_PER_HIDDEN_UNIT = 48  # A generous count of the activations alive at once, for one token.

T = TypeVar("T")
Scores = tuple[Ints, Floats]  # Which tokens, and their bits.
Block = Callable[[], Scores]
"""One forward pass. A job resumes from its finished blocks."""


def score_windows(
    model: LanguageModel,
    ids: Ints,
    plan: Sequence[Window],
    batch_size: int | None,
    context: Context,
) -> Floats:
    """Return the bits of each token, or NaN where no window scores it."""
    bits = context.checkpoint.resume((len(ids), *model.columns))
    left = [window for window in plan if _is_unscored(window, bits)]
    ordered = sorted(left, key=lambda window: (-window.n_inputs, -window.n_targets))
    batches = batches_of(model, ordered, [window.n_inputs for window in ordered], batch_size)
    run_blocks(model, [partial(_scores, model, ids, batch) for batch in batches], bits, context)
    return bits


def score_chains(
    model: LanguageModel, ids: Ints, chains: Sequence[Sequence[Window]], context: Context
) -> Floats:
    """Return the bits of each token, with the KV cache carried along each chain of windows."""
    require_rotary(model.network, model.probe)
    bits = context.checkpoint.resume((len(ids), *model.columns))
    left = [chain for chain in chains if any(_is_unscored(window, bits) for window in chain)]

    def score(
        before: Window | None, window: Window, past: LayerFutures, present: LayerFutures
    ) -> Scores:
        n_dropped = n_kept = 0
        if before is not None:
            n_dropped, n_kept = window.start - before.start, window.first - window.start
            window = Window(window.first - 1, window.first, window.end, has_start_token=False)
        with closing(KVCache(model.network, past, n_dropped, n_kept, present)) as cache:
            return _scores(model, ids, [window], cache)

    blocks: list[Block] = []
    for chain in left:
        futures: list[LayerFutures] = [[], *(layer_futures(model.network) for _ in chain[1:]), []]
        steps = zip([None, *chain], chain, futures, futures[1:], strict=False)
        blocks += [partial(score, *step) for step in steps]
    run_blocks(model, blocks, bits, context)
    return bits


def _is_unscored(window: Window, bits: Floats) -> bool:
    return bool(np.isnan(bits[window.first : window.end]).any())


def _batch_tokens(model: LanguageModel) -> int:
    if model.head.way == "plain":
        return min(model.head.slice_rows, CPU_BATCH_TOKENS)
    if model.device.type == "cpu":
        return CPU_BATCH_TOKENS
    if model.device.type != "cuda":
        return GPU_BATCH_TOKENS // 16
    free_bytes, _ = torch.cuda.mem_get_info(model.device)
    width = model.network.get_input_embeddings().weight.shape[1]
    return min(GPU_BATCH_TOKENS, free_bytes // 2 // (4 * FLOATS_PER_HIDDEN_UNIT * width))


def batches_of(
    model: LanguageModel, work: Sequence[T], lengths: Sequence[int], size: int | None
) -> Iterator[Sequence[T]]:
    """Yield batches of the work, which must be sorted longest first to keep padding small."""
    start, n_tokens = 0, _batch_tokens(model)
    while start < len(work):
        end = start + (size or max(1, n_tokens // lengths[start]))
        yield work[start:end]
        start = end


def on_device(model: LanguageModel, array: Ints) -> Tensor:
    return torch.from_numpy(array if array.dtype == np.bool_ else array.astype(np.int64)).to(
        model.device
    )


def target_ids(model: LanguageModel, ids: Ints, targets: Ints) -> Tensor:
    if model.candidates is None:
        return on_device(model, ids[targets])
    return on_device(model, np.column_stack([ids[targets], model.candidates[targets]]))


def as_bits(nats: Tensor) -> Floats:
    bits = np.maximum(nats.detach().cpu().numpy().astype(np.float64), 0) / math.log(2)
    if not np.isfinite(bits).all():
        raise EntrolabError("The model's scores are not finite. Try dtype=float32.")
    return bits


def _scores(
    model: LanguageModel, ids: Ints, windows: Sequence[Window], cache: Any = None
) -> Scores:
    """Padding goes on the right, where a causal model cannot see it, so no mask is needed."""
    inputs = np.full((len(windows), windows[0].n_inputs), model.start_token, np.int64)
    scored = np.zeros(inputs.shape, np.bool_)
    for row, w in enumerate(windows):
        inputs[row, int(w.has_start_token) : w.n_inputs] = ids[w.start : w.end - 1]
        scored[row, w.n_inputs - w.n_targets : w.n_inputs] = True
    targets = np.concatenate([np.arange(window.first, window.end) for window in windows])
    rows = on_device(model, inputs), on_device(model, scored)
    batch = Batch(*rows, target_ids(model, ids, targets), cache, model.classes)
    return targets, as_bits(model.head.loss(batch))


def run_blocks(model: LanguageModel, blocks: list[Block], bits: Floats, context: Context) -> None:
    # Cores that each take a whole block never wait for one another between operations.
    n_workers = max(1, min(context.threads, len(blocks))) if model.device.type == "cpu" else 1
    with computing(context), context.progress("Scoring", len(blocks)) as advance:

        def work(block: Block) -> None:
            torch.set_num_threads(context.threads // n_workers)  # It is set for each thread apart.
            with torch.inference_mode():
                targets, found = block()
            bits[targets] = found
            context.checkpoint.save(bits)
            advance(1)

        replace(context, threads=n_workers).map(work, blocks)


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
            "The device ran out of memory. Lower estimator.batch_size or estimator.window."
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
