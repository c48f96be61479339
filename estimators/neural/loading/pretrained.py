"""Reading a network from the Hub, a folder, an adapter's folder or a GGUF file."""

import copy
import gc
import warnings
from typing import Any, Literal

import torch
import transformers
from safetensors import safe_open

from entrolab.errors import EntrolabError
from entrolab.runtime.machine import ALWAYS_FITS_BYTES, available_memory, require_memory

from ...hub import Source, loading
from . import lstm  # noqa: F401 (it registers itself)
from .devices import choose_device, free_bytes

Family = Literal["causal", "masked", "seq2seq"]
WHICH_ESTIMATOR = (
    "estimator=transformer takes models like GPT-2, masked like BERT, and seq2seq like T5."
)

_CLASSES = {
    "causal": [
        ("AutoModelForCausalLM", "MODEL_FOR_CAUSAL_LM_MAPPING"),
        ("AutoModelForImageTextToText", "MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING"),
    ],
    "masked": [("AutoModelForMaskedLM", "MODEL_FOR_MASKED_LM_MAPPING")],
    "seq2seq": [("AutoModelForSeq2SeqLM", "MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING")],
}


def require_model(source: Source) -> None:
    source = source.base or source
    if source.path.is_dir() and not (source.path / "config.json").exists():
        files = ", ".join(sorted(file.name for file in source.path.glob("*.gguf"))[:3])
        remedy = f" Name one of its GGUF files, such as {files}." if files else ""
        raise EntrolabError(f"{source.name} holds no model: it has no config.json.{remedy}")
    if source.path.is_file() and not source.is_gguf:
        raise EntrolabError(
            f"{source.name} is no GGUF file. Give a model's folder, not a file in it."
        )


def read_network(
    source: Source,
    family: Family,
    dtype: str,
    remote_code: bool,
    device: str | None,
    device_map: Any,
) -> Any:
    transformers.logging.disable_progress_bar()
    if source.base:
        return _with_adapter(
            read_network(source.base, family, dtype, remote_code, device, device_map), source
        )
    place = None if device_map else choose_device(device)
    with loading(source.name):
        config = source.read(transformers.AutoConfig.from_pretrained, trust_remote_code=remote_code)
        loader = _loader(source, config, family, remote_code)
        with torch.device("meta"):  # Its size is known before any weights are downloaded.
            shell = loader.from_config(copy.deepcopy(config), trust_remote_code=remote_code)
        _require_room(source, weight_bytes(shell, dtype), dtype, place)
        is_quantised = bool(getattr(config, "quantization_config", None))
        network, report = source.read(
            loader.from_pretrained,
            config=config,
            dtype=getattr(torch, dtype),
            device_map=device_map or (place if is_quantised else None),
            trust_remote_code=remote_code,
            use_safetensors=source.commit is None or None,  # A user's pickle is never loaded.
            output_loading_info=True,
        )
        if source.is_gguf:
            from .gguf_files import complete

            complete(network, source)
    if missing := sorted(report["missing_keys"]):
        raise EntrolabError(
            f"{source.name} is not a whole {family} language model: {missing[0]} would be random."
        )
    network.eval().requires_grad_(False)
    return network if device_map or is_quantised else network.to(place)


def _loader(source: Source, config: Any, family: Family, remote_code: bool) -> Any:
    """A multimodal model is a causal one that is given only text."""
    for loader, configs in _CLASSES[family]:
        if type(config) in getattr(transformers, configs):
            return getattr(transformers, loader)
    if not remote_code:
        raise EntrolabError(f"{source.name} is no {family} language model. {WHICH_ESTIMATOR}")
    return getattr(transformers, _CLASSES[family][0][0])


def weight_bytes(shell: Any, dtype: str) -> float:
    """Return the least memory that the weights take. Quantisers leave the embeddings alone."""
    n_weights, itemsize = shell.num_parameters(), getattr(torch, dtype).itemsize
    if not (quantisation := getattr(shell.config, "quantization_config", None)):
        return n_weights * itemsize
    is_8_bit = quantisation.get("load_in_8bit") or quantisation.get("quant_method") == "fp8"
    bits = quantisation.get("bits") or (8 if is_8_bit else 4)
    n_quantised = shell.num_parameters(exclude_embeddings=True)
    return n_quantised * bits / 8 + (n_weights - n_quantised) * itemsize


def _require_room(source: Source, n_bytes: float, dtype: str, place: torch.device | None) -> None:
    """With no place, the model may be spread over all the GPUs and the machine's own memory."""
    if n_bytes > ALWAYS_FITS_BYTES:
        gc.collect()  # accelerate's hooks leave the last model in a reference cycle.
        torch.cuda.empty_cache()
    remedies = ["a smaller model", *["estimator.dtype=bfloat16"] * (dtype == "float32")]
    free: int | None
    if place is None:
        gpus = (torch.device("cuda", i) for i in range(torch.cuda.device_count()))
        free = available_memory() + sum(free_bytes(gpu) or 0 for gpu in gpus)
    elif (free := free_bytes(place)) is not None:
        remedies.append("estimator.device_map=auto")
    require_memory(n_bytes, f"{source.name} in {dtype}", f"Use {', or '.join(remedies)}.", free)


def _with_adapter(network: Any, source: Source) -> Any:
    try:
        from peft import PeftModel
    except ImportError:
        raise EntrolabError(
            f"{source.name} is an adapter, which needs the extra: pip install '.[peft]'."
        ) from None
    with loading(source.name), warnings.catch_warnings():
        weights = source.file("adapter_model.safetensors")
        with safe_open(weights, "pt") as file:  # It may have been trained with added tokens.
            table = next(
                name for name, m in network.named_modules() if m is network.get_input_embeddings()
            )
            for key in {
                f"base_model.model.{table}{part}.weight" for part in ("", ".base_layer")
            } & {*file.keys()}:
                network.resize_token_embeddings(
                    file.get_slice(key).get_shape()[0], mean_resizing=False
                )
        warnings.filterwarnings("error", ".*missing adapter keys")
        return PeftModel.from_pretrained(network, str(weights.parent)).eval().requires_grad_(False)
