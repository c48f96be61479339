"""Scoring a text while learning from it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache

from entrolab.arrays import Floats, Ints

from ...subwords import Tokens
from ..fast_paths.patches import UNSUITABLE
from ..loading.model import LanguageModel
from ..scoring.batches import as_bits, on_device, target_ids
from ..scoring.heads import cache_options, nats_of
from ..scoring.scorer import Scorer
from ..scoring.windows import Window
from ..scoring.workers import computing
from .learner import learning


def dynamic_bits(scorer: Scorer, tokens: Tokens, segment: int, rate: float) -> Floats:
    """Return each token's bits under dynamic evaluation, in the frozen model's windows."""
    model, context = scorer.local_model, scorer.context
    if rate:
        model.require_trainable("Use estimator=mixture with estimator.learning_rate=0.")
    documents = list(pairwise(tokens.edges.tolist()))
    # A document of one segment is over before anything is learned.
    longest_frozen = min(segment, scorer.window) if rate else len(tokens.ids)
    frozen = [c for a, b in documents if b - a <= longest_frozen for c in scorer.chains(a, b)]
    bits = scorer.score(tokens.ids, frozen)
    left = [(begin, stop) for begin, stop in documents if np.isnan(bits[begin:stop]).any()]
    with computing(context), context.progress("Scoring", sum(b - a for a, b in left)) as advance:
        has_cache = bool(left) and _has_cache(model)
        for begin, stop in left:
            state = context.checkpoint.part(begin)
            with learning(model, rate) as learner:
                advance(resumed := learner.restore(state))
                windows = chain.from_iterable(scorer.chains(begin, stop))
                for window in (w for w in windows if w.first >= begin + resumed):
                    for targets, nats in _segments(model, tokens.ids, window, segment, has_cache):
                        bits[targets] = as_bits(nats)
                        if targets[-1] + 1 < stop:
                            learner.step(nats.view(len(nats), -1)[:, 0].sum() / segment)
                        advance(len(targets))
                    if window.end < stop and state.path and learner.is_due:
                        context.checkpoint.save(bits, at_once=True)  # The bits may be ahead.
                        learner.save(state, window.end - begin)
            has_state = state.path is not None and state.path.exists()
            context.checkpoint.save(bits, at_once=has_state)
            if has_state:
                state.discard()
    return bits


def _segments(
    model: LanguageModel, ids: Ints, window: Window, segment: int, has_cache: bool
) -> Iterator[tuple[Ints, Tensor]]:
    """With a cache the context is read once, with no gradient. Without, each segment rereads it."""
    network = model.network
    inputs = on_device(model, np.append(model.start_token, ids[window.start : window.end - 1]))[
        None
    ]
    # Past LongRoPE's switch, only a pass over the whole window gives the frozen model's scores.
    is_rescaled = window.n_inputs > (model.rope_switch_length or window.n_inputs)
    has_cache &= not is_rescaled
    cache, at = DynamicCache() if has_cache else None, window.n_inputs - window.n_targets
    if has_cache and at:
        with torch.no_grad():
            network.base_model(input_ids=inputs[:, :at], **cache_options(network.base_model, cache))
    for first in range(window.first, window.end, segment):
        targets = np.arange(first, min(first + segment, window.end))
        stop = at + len(targets)
        read = inputs if is_rescaled else inputs[:, at * has_cache : stop]
        logits = network(input_ids=read, **cache_options(network, cache)).logits[0]
        own = logits[at:stop] if is_rescaled else logits[-len(targets) :]
        yield targets, nats_of(own, target_ids(model, ids, targets))
        at = stop
        for layer in cache.layers if cache is not None else ():
            layer.keys, layer.values = layer.keys.detach(), layer.values.detach()


def _has_cache(model: LanguageModel) -> bool:
    """Return whether the probe gets the same scores with a cache as without."""
    ids = model.probe[0].cpu().numpy()
    window = Window(0, len(ids) // 3, len(ids), True)
    with suppress(*UNSUITABLE), torch.no_grad():
        cached, plain = (
            torch.cat(
                [
                    nats
                    for _, nats in _segments(replace(model, candidates=None), ids, window, 4, way)
                ]
            )
            for way in (True, False)
        )
        return torch.allclose(cached, plain, rtol=1e-4, atol=1e-4)
    return False
