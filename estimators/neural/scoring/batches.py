"""Running many windows through a model: in batches on a GPU, and one to a core on a CPU."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache, partial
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
from .workers import computing, run_on_threads

CPU_BATCH_TOKENS = 1024
GPU_BATCH_TOKENS = 1 << 16
FLOATS_PER_HIDDEN_UNIT = 48

T = TypeVar("T")
Scores = tuple[Ints, Floats]  # Which tokens, and their bits.


def score_windows(
    model: LanguageModel,
    ids: Ints,
    plan: Sequence[Window],
    batch_size: int | None,
    context: Context,
) -> Floats:
    """Return the bits of each token, or NaN where no window scores it."""
    bits = context.checkpoint.resume((len(ids), *model.columns))
    left = [window for window in plan if is_unscored(window, bits)]
    ordered = sorted(left, key=lambda window: (-window.n_inputs, -window.n_targets))
    batches = batches_of(model, ordered, [window.n_inputs for window in ordered], batch_size)
    run_batches(model, partial(_scores, model, ids), list(batches), bits, context)
    return bits


def score_chains(
    model: LanguageModel, ids: Ints, chains: Sequence[Sequence[Window]], context: Context
) -> Floats:
    """Return the bits of each token, with the KV cache carried along each chain of windows."""
    limit = model.rope_switch_length
    if limit and any(chain[0].n_inputs > limit for chain in chains):
        raise EntrolabError(
            f"This model encodes all positions differently in a pass of over {limit} tokens, so "
            f"its keys cannot be carried over. Use estimator.window={limit} or protocol=strided."
        )
    require_rotary(model.network, model.probe)
    bits = context.checkpoint.resume((len(ids), *model.columns))
    left = [chain for chain in chains if any(is_unscored(window, bits) for window in chain)]

    def score(steps: Sequence[tuple[Window | None, Window, LayerFutures, LayerFutures]]) -> Scores:
        [(before, window, past, present)] = steps
        n_dropped = n_kept = 0
        if before is not None:
            n_dropped, n_kept = window.start - before.start, window.first - window.start
            window = Window(window.first - 1, window.first, window.end, has_start_token=False)
        with closing(KVCache(model.network, past, n_dropped, n_kept, present)) as cache:
            return _scores(model, ids, [window], cache)

    batches = []
    for chain in left:
        futures: list[LayerFutures] = [[], *(layer_futures(model.network) for _ in chain[1:]), []]
        batches += [
            [step] for step in zip([None, *chain], chain, futures, futures[1:], strict=False)
        ]
    run_batches(model, score, batches, bits, context)
    return bits


def is_unscored(window: Window, bits: Floats) -> bool:
    return bool(np.isnan(bits[window.first : window.end]).any())


def _batch_tokens(model: LanguageModel, length: int) -> int:
    """Return how many tokens a batch of rows of this length should hold."""
    most = model.head.slice_rows if model.head.way == "plain" else GPU_BATCH_TOKENS
    if model.comparison is not None:
        most = min(most, _batch_tokens(model.comparison.reference, length))
    if model.device.type == "cpu":
        return min(most, CPU_BATCH_TOKENS)
    if (free := model.free_device_bytes) is None:
        return min(most, GPU_BATCH_TOKENS // 16)
    config = model.network.config.get_text_config()
    return min(most, free // 2 // (4 * floats_per_token(config, length)))


def floats_per_token(config: Any, length: int) -> int:
    """Return a generous count of the activations that are alive at once.

    Where no fused kernel applies, attention holds each head's scores and their softmax.
    """
    attention = 2 * getattr(config, "num_attention_heads", 0) * length
    return FLOATS_PER_HIDDEN_UNIT * getattr(config, "hidden_size", 1) + attention


def batches_of(
    model: LanguageModel, work: Sequence[T], lengths: Sequence[int], size: int | None
) -> Iterator[Sequence[T]]:
    """Yield batches of the work, which must be sorted longest first to keep padding small."""
    reference = model.comparison.reference if model.comparison else model
    n_tokens = lru_cache(partial(_batch_tokens, model))
    start, limit = 0, model.rope_switch_length or reference.rope_switch_length or 0
    n_long = sum(length > limit for length in lengths)  # Padding must not take a row past it.
    while start < len(work):
        end = start + (size or max(1, n_tokens(lengths[start]) // lengths[start]))
        end = min(end, n_long) if start < n_long else end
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
    if model.comparison is not None:
        return targets, as_bits(model.comparison.scores(model.head, batch, targets))
    return targets, as_bits(model.head.loss(batch))


def run_batches(
    model: LanguageModel,
    score: Callable[[Sequence[T]], Scores],
    batches: Sequence[Sequence[T]],
    bits: Floats,
    context: Context,
) -> None:
    """Fill in `bits`. Each time the device runs out of memory, the batches are halved."""
    n_workers, n_halvings = max(1, min(context.threads, len(batches))), 0
    # Cores that each take a whole batch never wait for one another between operations.
    if model.device.type != "cpu" or not model.is_thread_safe:
        n_workers = 1

    def work(batch: Sequence[T]) -> None:
        nonlocal n_halvings
        torch.set_num_threads(context.threads // n_workers)  # It is set for each thread apart.
        n_done = 0
        while part := batch[n_done:][: max(1, len(batch) >> n_halvings)]:
            try:
                with torch.inference_mode():
                    targets, found = score(part)
            except torch.OutOfMemoryError:
                if len(part) == 1:
                    raise
                n_halvings += 1
                continue
            bits[targets] = found
            context.checkpoint.save(bits)
            n_done += len(part)
        advance(1)

    with computing(context), context.progress("Scoring", len(batches)) as advance:
        run_on_threads(work, batches, n_workers)
