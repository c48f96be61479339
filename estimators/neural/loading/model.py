"""A network with its tokenizer, checked and ready to score."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch

from entrolab.arrays import Ints
from entrolab.errors import EntrolabError

from ...subwords import Subwords
from ...tokenizer_files import byte_tokenizer
from ..scoring.heads import Batch, Head, choose_head, own_logits
from .devices import free_bytes
from .in_memory import Function
from .pretrained import WHICH_ESTIMATOR, Family

if TYPE_CHECKING:
    from ..scoring.reference import Comparison

_CONTEXT_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length")
PROBE_TOKENS = 12


@dataclass(frozen=True, eq=False)
class LanguageModel:
    network: Any
    subwords: Subwords
    n_vocabulary: int
    is_ordinary: bool
    """Whether the network has plain weights and is ours to patch, train and run on threads."""
    probe: torch.Tensor
    """Two short rows of random tokens, on which every fast path is checked."""
    head: Head
    fast_paths: list[str]
    classes: torch.Tensor | None = None
    """Sets of tokens whose total probability is wanted too, as masks over the vocabulary."""
    candidates: Ints | None = None
    """Or else, for each position in the text, other tokens whose probability is wanted too."""
    comparison: "Comparison | None" = None
    """Or else a reference model, whose predictions are compared with this one's."""
    chat_start_token: int | None = None

    @classmethod
    def of(
        cls, network: Any, subwords: Subwords, family: Family, window: int | None, is_ordinary: bool
    ) -> "LanguageModel":
        if (family == "seq2seq") != bool(getattr(network.config, "is_encoder_decoder", False)):
            raise EntrolabError(f"This is no {family} language model. {WHICH_ESTIMATOR}")
        with torch.no_grad():
            n_vocabulary = _n_vocabulary(network, family)
            tokens = [i for i, spelling in enumerate(subwords.spellings[:-1]) if spelling]
            subwords.require_within(tokens[-1], n_vocabulary)
            length = min(PROBE_TOKENS, _context_length(network) or window or PROBE_TOKENS)
            drawn = torch.randint(
                len(tokens), (2, length), generator=torch.Generator().manual_seed(0)
            )
            probe = torch.tensor(tokens)[drawn].to(_input_device(network))
            if family == "causal":
                _require_causal(network, probe, is_ordinary or isinstance(network, Function))
            head, fast_paths = choose_head(network, probe, family, may_patch=is_ordinary)
        return cls(network, subwords, n_vocabulary, is_ordinary, probe, head, fast_paths)

    @property
    def columns(self) -> tuple[int, ...]:
        """The shape of one token's scores."""
        if self.comparison is not None:
            return (self.comparison.N_COLUMNS,)
        if self.candidates is not None:
            return (1 + self.candidates.shape[1],)
        return () if self.classes is None else (1 + len(self.classes),)

    @property
    def device(self) -> torch.device:
        return self.probe.device

    @property
    def free_device_bytes(self) -> int | None:
        """The least that is free on any GPU that holds a part of the model."""
        devices = {self.device, *(weights.device for weights in self.network.parameters())}
        return min((n for n in map(free_bytes, devices) if n is not None), default=None)

    @property
    def device_name(self) -> str:
        is_cuda = self.device.type == "cuda"
        return torch.cuda.get_device_name(self.device) if is_cuda else self.device.type

    @property
    def context_length(self) -> int | None:
        return _context_length(self.network)

    @cached_property
    def rope_switch_length(self) -> int | None:
        """The length past which LongRoPE gives every position of a pass other frequencies."""
        config = self.network.config.get_text_config()
        rope = getattr(config, "rope_parameters", None) or {}
        is_long = rope.get("rope_type") == "longrope"
        return rope["original_max_position_embeddings"] if is_long else None

    @property
    def is_thread_safe(self) -> bool:
        """LongRoPE keeps the current pass's frequencies in the model, and a user's code may too."""
        if self.comparison and not self.comparison.reference.is_thread_safe:
            return False
        is_known = self.is_ordinary and not isinstance(self.network, Function)
        return is_known and self.rope_switch_length is None

    @cached_property
    def start_token(self) -> int:
        if self.chat_start_token is not None:
            return self.chat_start_token
        config = self.network.config.get_text_config()
        return self.subwords.start_token(self.n_vocabulary, config)

    def require_known(self, ids: Ints) -> None:
        self.subwords.require_within(int(ids.max(initial=0)), self.n_vocabulary)

    def require_trainable(self, remedy: str) -> None:
        if not self.is_ordinary:
            raise EntrolabError(
                f"A function, or a quantised or divided model, cannot learn. {remedy}"
            )


def byte_subwords(network: Any) -> Subwords | None:
    """Return the tokenizer of a function that has a logit for each byte, and at most one more."""
    with torch.no_grad():
        is_on_bytes = isinstance(network, Function) and _n_vocabulary(network, "causal") in (
            256,
            257,
        )
    return Subwords(byte_tokenizer()) if is_on_bytes else None


def _input_device(network: Any) -> torch.device:
    """An offloaded model's weights are nowhere, and its hooks move the inputs."""
    return torch.device("cpu") if network.device.type == "meta" else network.device


def _n_vocabulary(network: Any, family: Family) -> int:
    """Return the number of tokens that the network can both read and predict."""
    ids = torch.zeros((1, 2), dtype=torch.int64, device=_input_device(network))
    try:
        n_logits = own_logits(
            network, Batch(ids, ids == 0, ids, source=ids if family == "seq2seq" else None)
        ).shape[1]
    except AttributeError:
        raise EntrolabError(
            f"This model gives no logits, so it is no {family} language model."
        ) from None
    return min(n_logits, getattr(network.get_input_embeddings(), "num_embeddings", n_logits))


def _context_length(network: Any) -> int | None:
    config = network.config.get_text_config()
    lengths = (getattr(config, key, None) for key in _CONTEXT_KEYS)
    found = next((length for length in lengths if isinstance(length, int) and length > 0), None)
    # RoBERTa numbers its positions from after its padding token's.
    tables = (m for name, m in network.named_modules() if name.endswith("position_embeddings"))
    padding = getattr(next(tables, None), "padding_idx", None)
    return found if found is None or padding is None else found - padding - 1


def _require_causal(network: Any, probe: torch.Tensor, is_exact: bool) -> None:
    """A masked model loads as a causal one, but sees the token that it is asked to predict.

    Half precision and the scales of quantised activations let later tokens change the rounding.
    """
    half = probe.shape[1] // 2
    inputs = torch.stack([probe[0], torch.cat([probe[0, :half], probe[1, half:]])])
    scored = (torch.arange(probe.shape[1], device=probe.device) < half).expand(2, -1)
    logits = own_logits(network, Batch(inputs, scored, inputs[scored]))
    first, second = logits.float().softmax(1).unflatten(0, (2, half))
    if not (first + second).isfinite().all():
        raise EntrolabError("This model's scores are not finite. Try estimator.dtype=float32.")
    is_exact &= min(logits.dtype.itemsize, network.dtype.itemsize) >= 4
    if ((first - second).abs().sum(1) > (1e-3 if is_exact else 0.2)).any():
        raise EntrolabError(
            "This model is not causal: later tokens or dropout change its earlier predictions, "
            f"so its scores would not be a code length. {WHICH_ESTIMATOR}"
        )
