"""A model, loaded and checked."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import torch

from entrolab.arrays import Ints
from entrolab.errors import EntrolabError
from entrolab.estimator import Context
from entrolab.runtime.machine import require_memory

from ...hub import Source, loading
from ...subwords import Subwords
from ..scoring.heads import Batch, Head, choose_head, nats_of, own_logits
from .devices import choose_device, free_bytes

_CONTEXT_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length")
PROBE_TOKENS = 12

Family = Literal["causal", "masked", "seq2seq"]
_CLASSES = {
    "causal": ("AutoModelForCausalLM", "MODEL_FOR_CAUSAL_LM_MAPPING"),
    "masked": ("AutoModelForMaskedLM", "MODEL_FOR_MASKED_LM_MAPPING"),
    "seq2seq": ("AutoModelForSeq2SeqLM", "MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING"),
}
_WHICH = "estimator=transformer takes models like GPT-2, masked like BERT, and seq2seq like T5."


@dataclass(frozen=True, eq=False)
class LanguageModel:
    network: Any
    subwords: Subwords
    probe: torch.Tensor
    """Two short rows of random tokens, on which every fast path is checked."""
    head: Head
    fast_paths: list[str]
    classes: torch.Tensor | None = None
    """Sets of tokens whose total probability is wanted too, as masks over the vocabulary."""
    candidates: Ints | None = None
    """Or else, for each position in the text, other tokens whose probability is wanted too."""

    @classmethod
    def load(
        cls,
        source: Source,
        family: Family,
        device: str | None,
        dtype: str,
        remote_code: bool,
        context: Context,
    ) -> "LanguageModel":
        place = choose_device(device)

        def read() -> LanguageModel:
            with context.progress(f"Loading {source.name}", None):
                if source.loaded:
                    network = _own_copy(source.loaded.network, getattr(torch, dtype))
                else:
                    network = _read_network(source, family, place, dtype, remote_code)
                network = network.eval().requires_grad_(False).to(place)
                return cls.of(network, Subwords.load(source, context, remote_code), family)

        return context.keep("model", (source, family, place, dtype, remote_code), read)

    @classmethod
    def of(cls, network: Any, subwords: Subwords, family: Family) -> "LanguageModel":
        if network.get_output_embeddings() is None and family != "causal":
            raise EntrolabError(f"This model has no output layer, so it is no {family} model.")
        n_embeddings = network.get_input_embeddings().weight.shape[0]
        ordinary = [i for i, spelling in enumerate(subwords.spellings[:-1]) if spelling]
        if ordinary[-1] >= n_embeddings:
            raise EntrolabError(
                f"The tokenizer has {ordinary[-1] + 1} tokens and the model only {n_embeddings}."
            )
        length = min(PROBE_TOKENS, _context_length(network) or PROBE_TOKENS)
        drawn = torch.randint(
            len(ordinary), (2, length), generator=torch.Generator().manual_seed(0)
        )
        probe = torch.tensor(ordinary)[drawn].to(network.device)
        with torch.inference_mode():
            if family == "causal":
                _require_causal(network, probe)
            return cls(network, subwords, probe, *choose_head(network, probe, family))

    @property
    def columns(self) -> tuple[int, ...]:
        """The shape of one token's scores."""
        if self.candidates is not None:
            return (1 + self.candidates.shape[1],)
        return () if self.classes is None else (1 + len(self.classes),)

    @property
    def device(self) -> torch.device:
        return self.network.device

    @property
    def free_device_bytes(self) -> int | None:
        return free_bytes(self.device)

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
        """LongRoPE keeps the current pass's frequencies in the model."""
        return self.rope_switch_length is None

    @cached_property
    def start_token(self) -> int:
        """The id of BOS, or else of EOS."""
        tokenizer, config = self.subwords.tokenizer, self.network.config.get_text_config()
        for owner in (tokenizer, config):
            for name in ("bos_token_id", "eos_token_id"):
                if isinstance(token := getattr(owner, name, None), int):
                    return token
        raise EntrolabError("This model has no BOS or EOS token to score the first token from.")

    @property
    def start_token_name(self) -> str:
        return self.subwords.tokenizer.convert_ids_to_tokens(self.start_token)


def _context_length(network: Any) -> int | None:
    config = network.config.get_text_config()
    lengths = (getattr(config, key, None) for key in _CONTEXT_KEYS)
    found = next((length for length in lengths if isinstance(length, int) and length > 0), None)
    # RoBERTa numbers its positions from after its padding token's.
    table = getattr(getattr(network.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return found if found is None or padding is None else found - padding - 1


def _own_copy(network: Any, dtype: torch.dtype) -> Any:
    """Return a copy for the fast paths to patch. It shares the weights but never writes them."""
    shared = {id(p): torch.nn.Parameter(p.data, requires_grad=False) for p in network.parameters()}
    copied = copy.deepcopy(network, shared)
    return copied if copied.dtype == dtype else copied.to(dtype)


def _read_network(
    source: Source, family: Family, place: torch.device, dtype: str, remote_code: bool
) -> Any:
    import transformers

    from . import lstm  # noqa: F401 (it registers itself)

    loader, configs = (getattr(transformers, name) for name in _CLASSES[family])
    transformers.logging.disable_progress_bar()
    with loading(source.name):
        config = transformers.AutoConfig.from_pretrained(
            source.name, trust_remote_code=remote_code, **source.arguments
        )
        if not remote_code and type(config) not in configs:
            raise EntrolabError(f"{source.name} is no {family} language model. {_WHICH}")
        with torch.device("meta"):  # Its size is known before any weights are downloaded.
            shell = loader.from_config(config, trust_remote_code=remote_code)
        require_memory(
            shell.num_parameters() * getattr(torch, dtype).itemsize,
            f"{source.name} in {dtype}",
            "Use a smaller model"
            + (", or estimator.dtype=bfloat16." if dtype == "float32" else "."),
            free_bytes(place),
        )
        network, report = loader.from_pretrained(
            source.name,
            dtype=getattr(torch, dtype),
            trust_remote_code=remote_code,
            use_safetensors=source.is_folder or None,  # A user's pickle is never loaded.
            output_loading_info=True,
            **source.arguments,
        )
    if missing := sorted(report["missing_keys"]):
        raise EntrolabError(
            f"{source.name} is not a whole {family} language model: {missing[0]} would be random."
        )
    return network


def _require_causal(network: Any, probe: torch.Tensor) -> None:
    """A masked model loads as a causal one, but sees the token that it is asked to predict."""
    half = probe.shape[1] // 2
    inputs = torch.stack([probe[0], torch.cat([probe[0, :half], probe[1, half:]])])
    scored = (torch.arange(probe.shape[1], device=probe.device) < half).expand(2, -1)
    batch = Batch(inputs, scored, probe[[1, 1]][scored])
    nats = nats_of(own_logits(network, batch), batch.targets).view(2, half)
    if not nats.isfinite().all():
        raise EntrolabError("This model's scores are not finite. Try estimator.dtype=float32.")
    if (nats[0] - nats[1]).abs().max() > (1e-3 if network.dtype == torch.float32 else 0.2):
        raise EntrolabError(
            "This model is not causal: later tokens change its earlier predictions, "
            f"so its scores would not be a code length. {_WHICH}"
        )
