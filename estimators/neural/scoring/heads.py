"""From token ids to the cost of the targets, without holding window × vocabulary logits.

There are three ways, each slower and more general than the one before: `linear` where the logits
are just the output layer's, `replayed` where the model caps or scales them, and `plain`. The first
that agrees with the model's own forward pass on a probe is used.
"""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor
from transformers import DynamicCache, PreTrainedModel

from ..fast_paths.matmul import fast_linear, is_cpu_float32
from ..fast_paths.patches import (
    TOLERANCE,
    UNSUITABLE,
    apply_fast_paths,
    is_plain_linear,
    scored_positions,
)
from .workers import raise_if_stopped

LOGITS_AT_ONCE = 1 << 25
CPU_LOGITS_AT_ONCE = 1 << 18  # Small enough to stay in the cache.


class Batch(NamedTuple):
    inputs: Tensor
    scored: Tensor
    """A mask of the positions whose prediction is scored."""
    targets: Tensor
    """One for each of those, in order; or a row of them, each of which gets its cost."""
    cache: Any = None
    """Keys and values of earlier tokens, to which those of the inputs are added."""
    classes: Tensor | None = None
    """Masks over the vocabulary. If given, each one's cost follows the target's, as a column."""
    source: Tensor | None = None
    """What an encoder reads, padded with −1. The inputs are then the decoder's."""

    def rows(self, rows: slice, n_tokens: int | None = None) -> "Batch":
        """Return the inputs of those rows, cut to `n_tokens`."""
        source = None if self.source is None else self.source[rows, :n_tokens]
        cache = self.cache if n_tokens is None else None
        return self._replace(inputs=self.inputs[rows, :n_tokens], source=source, cache=cache)


Swap = Callable[[Tensor], Tensor]


class _ReachedHeadError(Exception):
    """Stops a forward pass, and carries what was about to enter the output layer."""


def cache_options(network: Any, cache: Any) -> dict[str, Any]:
    if cache is None:
        return {"use_cache": False}
    models = (module for module in network.modules() if isinstance(module, PreTrainedModel))
    # The argument was renamed within transformers 5.
    is_renamed = any("cache" in inspect.signature(model.forward).parameters for model in models)
    return {"use_cache": True, "cache" if is_renamed else "past_key_values": cache}


@contextmanager
def evaluating(network: Any) -> Iterator[None]:
    """Turn dropout off for a while. The network may be the user's own."""
    training = [module for module in network.modules() if module.training]
    try:
        for module in training:
            module.training = False
        yield
    finally:
        for module in training:
            module.training = True


def _forward(network: Any, batch: Batch, swap: Swap | None = None) -> Tensor:
    """Return the model's own logits, with the input of its output layer passed through `swap`."""
    inputs = {"input_ids": batch.inputs}
    if batch.source is not None:
        inputs = {
            "input_ids": batch.source.clamp(min=0),
            "attention_mask": (batch.source >= 0).long(),
            "decoder_input_ids": batch.inputs,
        }
    thread = threading.get_ident()

    def before_head(_: Any, arguments: tuple[Tensor, ...]) -> Any:
        is_own_pass = threading.get_ident() == thread
        return (swap(arguments[0]), *arguments[1:]) if swap and is_own_pass else None

    head: Any = swap and network.get_output_embeddings()
    with (
        evaluating(network),
        head.register_forward_pre_hook(before_head) if swap else nullcontext(),
    ):
        return network(**inputs, **cache_options(network, batch.cache)).logits.to(
            batch.inputs.device
        )


def _hidden(network: Any, batch: Batch) -> Tensor:
    def stop(hidden: Tensor) -> Tensor:
        raise _ReachedHeadError(hidden)

    try:
        with scored_positions(batch.scored):
            _forward(network, batch, stop)
    except _ReachedHeadError as reached:
        hidden = reached.args[0]
        return hidden[batch.scored.to(hidden.device)]
    raise ValueError("The model does not call its output layer.")


def nats_of(logits: Tensor, targets: Tensor, classes: Tensor | None = None) -> Tensor:
    logs = logits.float().log_softmax(1)
    nats = -logs.gather(1, targets if targets.ndim == 2 else targets[:, None])
    if classes is None:
        return nats.view(targets.shape)
    totals = [
        -logs[:, : len(mask)][:, mask[: logs.shape[1]]].logsumexp(1, True) for mask in classes
    ]
    return torch.cat([nats, *totals], dim=1)


@dataclass(frozen=True, eq=False)
class Head:
    """Divides a forward pass at the output layer, so that logits can be made a slice at a time."""

    network: Any
    way: Literal["linear", "replayed", "plain"]
    n_logits: int

    @property
    def slice_rows(self) -> int:
        return max(1, LOGITS_AT_ONCE // self.n_logits)

    def states(self, batch: Batch) -> Tensor:
        """Return the last hidden states of the scored positions, or in the plain way the logits."""
        return (own_logits if self.way == "plain" else _hidden)(self.network, batch)

    def logits(self, states: Tensor, batch: Batch) -> Tensor:
        raise_if_stopped()
        if self.way == "replayed":  # A one-token pass, with the real states swapped in.
            return _forward(self.network, batch.rows(slice(1), 1), lambda _: states[None])[0]
        return states if self.way == "plain" else self.network.get_output_embeddings()(states)

    def is_sliced(self, states: Tensor) -> bool:
        """Return whether `vocabulary_slices` applies."""
        return self.way == "linear" and is_cpu_float32(states)

    def loss(self, batch: Batch) -> Tensor:
        """Return each target's negative log-likelihood in nats, as float32."""
        states = self.states(batch)
        if self.is_sliced(states) and batch.classes is None:
            softmax = OnlineSoftmax(batch.targets)
            for start, logits in vocabulary_slices(self, states):
                softmax.add(start, logits)
            return softmax.nats()
        parts = zip(
            states.split(self.slice_rows), batch.targets.split(self.slice_rows), strict=True
        )
        return torch.cat([nats_of(self.logits(rows, batch), t, batch.classes) for rows, t in parts])


def own_logits(network: Any, batch: Batch) -> Tensor:
    """Return the scored positions' logits from the whole forward pass, a window at a time."""
    rows = (_forward(network, batch.rows(slice(i, i + 1)))[0] for i in range(len(batch.inputs)))
    # A prompt-tuned model puts positions of its own first.
    return torch.cat([row[-len(m) :][m] for row, m in zip(rows, batch.scored, strict=True)])


def vocabulary_slices(head: Head, states: Tensor) -> Iterator[tuple[int, Tensor]]:
    """Yield the first token of each slice, and its logits with a column for each position."""
    layer, width = head.network.get_output_embeddings(), max(256, CPU_LOGITS_AT_ONCE // len(states))
    states = states.T.contiguous().T  # Laid out by columns, as each product reads it.
    for start in range(0, len(layer.weight), width):
        raise_if_stopped()
        logits = fast_linear(layer.weight[start : start + width], states)
        if layer.bias is not None:
            logits += layer.bias[start : start + width, None]
        yield start, logits


class OnlineSoftmax:
    """The targets' losses, from logits that come a slice of the vocabulary at a time."""

    def __init__(self, targets: Tensor) -> None:
        self.shape, self.wanted = targets.shape, targets.view(len(targets), -1).T
        self.peaks, self.sums = torch.full([len(targets)], -3e38), torch.zeros(len(targets))
        self.chosen = torch.zeros(self.wanted.shape)

    def add(self, start: int, logits: Tensor) -> None:
        from ..fast_paths.cpu_kernels import add_exponentials

        add_exponentials(logits.numpy(), self.peaks.numpy(), self.sums.numpy())
        here = logits.gather(0, (self.wanted - start).clamp(0, len(logits) - 1))
        self.chosen = torch.where(self.wanted >= start, here, self.chosen)

    def nats(self) -> Tensor:
        return (self.peaks - self.chosen + self.sums.log()).T.reshape(self.shape)


def _is_linear(network: Any, batch: Batch) -> bool:
    """Large hidden states are tried too, since a soft cap hardly shows on small logits."""
    layer, hidden = network.get_output_embeddings(), _hidden(network, batch)
    if not is_plain_linear(layer) or layer.weight.device != batch.inputs.device:
        return False
    hidden = torch.cat([hidden, 1000 * hidden])[None]
    direct = torch.nn.functional.linear(hidden, layer.weight, layer.bias).float()
    own = _forward(network, batch.rows(slice(1), 1), lambda _: hidden).float()
    return own.shape == direct.shape and torch.allclose(own, direct, rtol=1e-5, atol=1e-6)


def choose_head(
    network: Any, probe: Tensor, family: str, may_patch: bool
) -> tuple[Head, list[str]]:
    """Apply the fast paths that pass the probe. Return the head, and the names of all in use."""
    scored = torch.ones_like(probe, dtype=torch.bool)
    scored[:, : probe.shape[1] // 3] = False
    source = probe.flip(1) if family == "seq2seq" else None
    batch = Batch(probe, scored, probe.flip(0)[scored], source=source)
    logits = own_logits(network, batch)
    head, expected = Head(network, "plain", logits.shape[1]), nats_of(logits, batch.targets)
    tolerance = max(TOLERANCE, 4 * torch.finfo(network.dtype).eps)
    with suppress(*UNSUITABLE):
        sliced = replace(head, way="linear" if _is_linear(network, batch) else "replayed")
        if torch.allclose(sliced.loss(batch), expected, tolerance, tolerance):
            head = sliced
    if not may_patch:
        return head, [head.way]

    def cached_loss() -> Tensor:
        cache, n_cached = DynamicCache(), probe.shape[1] // 3
        _forward(network, Batch(probe[:1, :n_cached], scored, probe, cache))
        return head.loss(
            Batch(probe[:1, n_cached:], scored[:1, n_cached:], probe[1, n_cached:], cache)
        )

    passes: list[Callable[[], Tensor]] = [partial(head.loss, batch)]
    with suppress(*UNSUITABLE):
        if family == "causal":
            cached_loss()  # Not every model takes a cache.
            passes.append(cached_loss)
    return head, [head.way, *apply_fast_paths(network, lambda: torch.cat([p() for p in passes]))]
