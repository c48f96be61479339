"""How far a model's predictions are from a reference model's, over the whole vocabulary.

    KL(reference ‖ model) = Σ_x p_reference(x) log(p_reference(x) / p_model(x))

The reference runs once in a sweep. Its last hidden states wait in a temporary file, and its logits
are made from them again a slice at a time.
"""

import math
import tempfile
import threading
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from entrolab.analysis.intervals import rate_interval
from entrolab.arrays import Floats, Ints
from entrolab.corpora.blocks import Blocks
from entrolab.errors import EntrolabError

from ..loading.model import LanguageModel
from .heads import Batch, Head, OnlineSoftmax, nats_of, vocabulary_slices

LEAST_SHARED_VOCABULARY = 0.95  # The rest may be padding and added tokens, but may not conflict.
SHORTEST_BLOCK_TOKENS = 32


class StateFile:
    """A row of hidden states for each token of a text, in a file that nothing else can open."""

    def __init__(self, n_tokens: int) -> None:
        self._file, self._lock = tempfile.TemporaryFile(buffering=0), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._is_stored = np.zeros(n_tokens, np.bool_)
        self._row = torch.empty(0)

    def read(self, tokens: Ints) -> Tensor | None:
        if not self._is_stored[tokens].all():
            return None
        states = self._row.new_empty((len(tokens), len(self._row)))
        self._transfer(self._file.readinto, tokens, states)
        return states

    def write(self, tokens: Ints, states: Tensor) -> None:
        """If the disk is full, the reference is just run again."""
        self._row = torch.empty_like(states[0], device="cpu")
        with suppress(OSError):
            self._transfer(self._file.write, tokens, states.cpu().contiguous())
            self._is_stored[tokens] = True

    def _transfer(self, move: Any, tokens: Ints, states: Tensor) -> None:
        cuts = np.flatnonzero(np.diff(tokens) != 1) + 1
        runs = np.split(states.view(torch.uint8).numpy(), cuts)
        with self._lock:
            for first, run in zip(tokens[np.append(0, cuts)].tolist(), runs, strict=True):
                self._file.seek(first * run.shape[1])
                if move(run) != run.nbytes:
                    raise OSError("The reference's states do not fit in the temporary folder.")


@dataclass(frozen=True, eq=False)
class Reference:
    model: LanguageModel
    _files: dict[str, StateFile] = field(default_factory=dict)

    def comparison(self, inputs_digest: str, n_tokens: int) -> "Comparison":
        """Return a comparison that shares its states with all others on the same inputs."""
        if inputs_digest not in self._files:
            self._files[inputs_digest] = StateFile(n_tokens)
        return Comparison(self.model, self._files[inputs_digest])

    def require_vocabulary_of(self, model: LanguageModel) -> None:
        own, other = (m.subwords.spellings[:-1] for m in (self.model, model))
        pairs = [(a, b) for a, b in zip(own, other, strict=False) if a and b]
        is_same = all(a == b for a, b in pairs)
        is_same &= len(pairs) >= LEAST_SHARED_VOCABULARY * max(
            sum(map(bool, s)) for s in (own, other)
        )
        if self.model.subwords is model.subwords:  # It has no tokenizer to show what it means.
            is_same = self.model.head.n_logits == model.head.n_logits
        if not is_same:
            raise EntrolabError(
                "The model and estimator.reference have different vocabularies, so there is no KL "
                "divergence between their tokens. Score each one, and use `entrolab compare` for "
                "the difference in bits."
            )


@dataclass(frozen=True, eq=False)
class Comparison:
    N_COLUMNS: ClassVar[int] = 4
    reference: LanguageModel
    states: StateFile

    def scores(self, head: Head, batch: Batch, tokens: Ints) -> Tensor:
        """Return each token's nats, the reference's, the KL, and 1 if the top tokens agree."""
        other, device = self.reference.head, self.reference.device
        other_batch = Batch(*(part.to(device) for part in batch[:3]))
        if (other_states := self.states.read(tokens)) is None:
            other_states = other.states(other_batch)
            if other.way != "plain":  # Those would be the logits themselves.
                self.states.write(tokens, other_states)
        states, other_states = head.states(batch), other_states.to(device)
        is_sliced = head.is_sliced(states) and other.is_sliced(other_states)
        if is_sliced and head.n_logits == other.n_logits:
            return _by_vocabulary_slice(head, states, other, other_states, batch.targets)
        parts = (
            part.split(max(1, head.slice_rows // 2))
            for part in (states, other_states, batch.targets)
        )
        return torch.cat(
            [
                _compared(head.logits(rows, batch), other.logits(other_rows, other_batch), targets)
                for rows, other_rows, targets in zip(*parts, strict=True)
            ]
        )


def _compared(logits: Tensor, reference: Tensor, targets: Tensor) -> Tensor:
    """Where one output layer is padded or has added tokens, the KL is over those that both have."""
    both, width = (logits, reference.to(logits.device)), min(logits.shape[1], reference.shape[1])
    log_q, log_p = (one[:, :width].float().log_softmax(1) for one in both)
    kl = (log_p.exp() * (log_p - log_q)).masked_fill_(log_p.isneginf(), 0).sum(1)
    agrees = log_p.argmax(1) == log_q.argmax(1)
    return torch.stack([*(nats_of(one, targets) for one in both), kl, agrees], dim=1)


def _by_vocabulary_slice(
    head: Head, states: Tensor, reference: Head, reference_states: Tensor, targets: Tensor
) -> Tensor:
    from ..fast_paths.cpu_kernels import add_divergence

    q, p = OnlineSoftmax(targets), OnlineSoftmax(targets)
    gaps, tops = torch.zeros(len(targets)), torch.zeros((2, len(targets)), dtype=torch.int32)
    slices = vocabulary_slices(head, states), vocabulary_slices(reference, reference_states)
    for (start, logits), (_, reference_logits) in zip(*slices, strict=True):
        old_peaks = p.peaks.clone()
        q.add(start, logits)
        p.add(start, reference_logits)
        gaps *= (old_peaks - p.peaks).exp_()
        arrays = logits, reference_logits, q.peaks, p.peaks, gaps, tops
        add_divergence(start, *(array.numpy() for array in arrays))
    kl = gaps / p.sums - (p.peaks - q.peaks) - (p.sums / q.sums).log()
    return torch.stack([q.nats(), p.nats(), kl, tops[0] == tops[1]], dim=1)


def span_columns(scores: Floats) -> dict[str, Floats]:
    return {"reference_bits": scores[:, 1], "kl_bits": scores[:, 2]}


def distances(scores: Floats) -> dict[str, Any]:
    """Return the columns that summarise a comparison's scores, which are in bits."""
    bits, reference_bits, kl, agrees = scores[~np.isnan(scores[:, 0])].T
    n_tokens = np.ones(len(bits), np.int64)
    pieces = np.arange(0, len(bits), SHORTEST_BLOCK_TOKENS)
    sizes = np.add.reduceat(n_tokens, pieces)
    blocks = Blocks.of(sizes)

    def mean(name: str, values: Floats, least: float) -> dict[str, Any]:
        sums = blocks.sums(np.add.reduceat(values, pieces))
        low, high = rate_interval(sums, blocks.sums(sizes), least) or (None, None)
        return {
            f"{name}_bits_per_token": values.mean(),
            f"{name}_ci_low": low,
            f"{name}_ci_high": high,
        }

    return {
        **mean("kl", kl, 0),
        "kl_p99_bits": np.quantile(kl, 0.99),
        "top1_agreement": np.mean(agrees > 0),
        **mean("extra", bits - reference_bits, -math.inf),
    }
