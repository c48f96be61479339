"""From token ids to the cost of the targets, without holding window × vocabulary logits.

There are three ways, each slower and more general than the one before. The first that agrees with
the model's own forward pass on a probe is used.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..fast_paths.matmul import fast_linear, is_cpu_float32
from ..fast_paths.patches import FAST_PATHS, scored_positions

LOGITS_AT_ONCE = 1 << 25
CPU_LOGITS_AT_ONCE = 1 << 18  # Small enough to stay in the cache.
UNSUITABLE = (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError)
"""What an architecture may raise when it is not built as a fast path assumes."""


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


Loss = Callable[[Batch], Tensor]
"""Returns each target's negative log-likelihood in nats, as float32."""

Swap = Callable[[Tensor], Tensor]
_swap: ContextVar[Swap | None] = ContextVar("swap", default=None)


class _ReachedHeadError(Exception):
    """Stops a forward pass, and carries what was about to enter the output layer."""


def _before_head(_: Any, arguments: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    swap = _swap.get()
    return arguments if swap is None else (swap(arguments[0]), *arguments[1:])


def cache_options(network: Any, cache: Any) -> dict[str, Any]:
    if cache is None:
        return {"use_cache": False}
    is_renamed = "cache" in inspect.signature(network.forward).parameters  # Within transformers 5.
    return {"use_cache": True, "cache" if is_renamed else "past_key_values": cache}


def _forward(network: Any, batch: Batch, swap: Swap | None = None) -> Tensor:
    """Return the model's own logits, with the input of its output layer passed through `swap`."""
    inputs = {"input_ids": batch.inputs}
    if batch.source is not None:
        inputs = {
            "input_ids": batch.source.clamp(min=0),
            "attention_mask": (batch.source >= 0).long(),
            "decoder_input_ids": batch.inputs,
        }
    token = _swap.set(swap)
    try:
        return network(**inputs, **cache_options(network, batch.cache)).logits
    finally:
        _swap.reset(token)


def _hidden(network: Any, batch: Batch) -> Tensor:
    def stop(hidden: Tensor) -> Tensor:
        raise _ReachedHeadError(hidden)

    try:
        with scored_positions(batch.scored):
            _forward(network, batch, stop)
    except _ReachedHeadError as reached:
        return reached.args[0][batch.scored]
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


def linear(network: Any, batch: Batch) -> Tensor:
    """Return the losses of a model whose logits are its output layer's, a slice at a time."""
    head, hidden = network.get_output_embeddings(), _hidden(network, batch)
    if not is_cpu_float32(hidden) or batch.classes is not None:
        return _by_rows(head, hidden, batch, len(head.weight))
    from ..fast_paths.cpu_kernels import add_exponentials

    width = max(256, CPU_LOGITS_AT_ONCE // len(hidden))
    peaks, sums = torch.full([len(hidden)], -3e38), torch.zeros(len(hidden))
    wanted = batch.targets.view(len(hidden), -1).T
    chosen = torch.zeros(wanted.shape)
    hidden = hidden.T.contiguous().T  # Laid out by columns, as each product reads it.
    for start in range(0, len(head.weight), width):
        logits = fast_linear(head.weight[start : start + width], hidden)
        if head.bias is not None:
            logits += head.bias[start : start + width, None]
        add_exponentials(logits.numpy(), peaks.numpy(), sums.numpy())
        here = logits.gather(0, (wanted - start).clamp(0, len(logits) - 1))
        chosen = torch.where(wanted >= start, here, chosen)
    return (peaks - chosen + sums.log()).T.reshape(batch.targets.shape)


def replayed(network: Any, batch: Batch) -> Tensor:
    """Return the losses of a model that caps or scales its logits, a few positions at a time.

    A one-token pass is run for each, and the real hidden states are swapped in at the output layer.
    """

    def head(rows: Tensor) -> Tensor:
        return _forward(network, batch.rows(slice(1), 1), lambda _: rows[None])[0]

    n_vocabulary = len(network.get_output_embeddings().weight)
    return _by_rows(head, _hidden(network, batch), batch, n_vocabulary)


def _by_rows(head: Swap, hidden: Tensor, batch: Batch, n_vocabulary: int) -> Tensor:
    n_rows = max(1, LOGITS_AT_ONCE // n_vocabulary)
    parts = zip(hidden.split(n_rows), batch.targets.split(n_rows), strict=True)
    return torch.cat([nats_of(head(rows), wanted, batch.classes) for rows, wanted in parts])


def plain(network: Any, batch: Batch) -> Tensor:
    """Return the losses from the model's whole forward pass, a window at a time."""
    wanted = batch.targets.split(batch.scored.sum(1).tolist())
    logits = (_forward(network, batch.rows(slice(i, i + 1)))[0] for i in range(len(wanted)))
    rows = zip(logits, batch.scored, wanted, strict=True)
    return torch.cat([nats_of(row[scored], t, batch.classes) for row, scored, t in rows])


def _is_linear(network: Any, batch: Batch) -> bool:
    """Large hidden states are tried too, since a soft cap hardly shows on small logits."""
    head, hidden = network.get_output_embeddings(), _hidden(network, batch)
    hidden = torch.cat([hidden, 1000 * hidden])[None]
    direct = torch.nn.functional.linear(hidden, head.weight, head.bias).float()
    own = _forward(network, batch.rows(slice(1), 1), lambda _: hidden).float()
    return own.shape == direct.shape and torch.allclose(own, direct, rtol=1e-5, atol=1e-6)


def choose_loss(network: Any, probe: Tensor, source: Tensor | None) -> tuple[Loss, list[str]]:
    """Apply the fast paths that pass the probe. Return the loss function and their names."""
    scored = torch.ones_like(probe, dtype=torch.bool)
    scored[:, : probe.shape[1] // 3] = False
    batch = Batch(probe, scored, probe.flip(0)[scored], source=source)
    expected = plain(network, batch)
    tolerance = max(1e-4, 4 * torch.finfo(network.dtype).eps)

    def agrees(way: Callable[[Any, Batch], Tensor]) -> bool:
        with suppress(*UNSUITABLE):
            return torch.allclose(way(network, batch), expected, rtol=tolerance, atol=tolerance)
        return False

    chosen = plain
    with suppress(*UNSUITABLE):
        network.get_output_embeddings().register_forward_pre_hook(_before_head)
        way = linear if _is_linear(network, batch) else replayed
        chosen = way if agrees(way) else plain
    used = [chosen.__name__]
    for fast_path in FAST_PATHS:
        with suppress(*UNSUITABLE):
            undo = fast_path(network)
            if agrees(chosen):
                used.append(fast_path.__name__)
            else:
                undo()
    return partial(chosen, network), used
