"""What transformers leaves out when it reads a GGUF file."""

from typing import Any

import torch

from entrolab.errors import EntrolabError

from ...hub import Source
from ..fast_paths.gguf_reading import forget_gguf, read_gguf
from .in_memory import is_ordinary


def complete(network: Any, source: Source) -> None:
    """Apply the file's RoPE scaling, or refuse a kind of it that would be silently dropped."""
    if is_ordinary(network) and (quantiser := getattr(network, "hf_quantizer", None)):
        quantiser.remove_quantization_config(network)  # Expanded weights can be saved as any are.
    file = read_gguf(source.path)
    forget_gguf()
    tensors = {tensor.name: tensor for tensor in file.tensors}
    scalings = [f.contents() for key, f in file.fields.items() if key.endswith("rope.scaling.type")]
    scalings += ["longrope"] * ("rope_factors_long.weight" in tensors)
    in_config = str(getattr(network.config, "rope_parameters", None))
    for scaling in scalings:
        if scaling != "none" and scaling not in in_config:
            raise EntrolabError(
                f"{source.name} uses {scaling} RoPE scaling, which transformers does not read from "
                "a GGUF file. Serve the model, and give estimator.endpoint."
            )
    if factors := tensors.get("rope_freqs.weight"):  # As in Llama 3.1 and later.
        frequencies = network.base_model.rotary_emb.inv_freq
        frequencies /= torch.tensor(factors.data, device=frequencies.device)
