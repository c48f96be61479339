"""Making a loaded model or a function ready to score, while the program's own stays as it is."""

import copy
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig
from transformers.modeling_outputs import CausalLMOutput

from entrolab.errors import EntrolabError, first_line

from .devices import choose_device
from .objects import LoadedModel


class Function(nn.Module):
    """Gives a module or a function from ids to logits the interface of a transformers model."""

    def __init__(self, function: Any, device: torch.device | None = None) -> None:
        super().__init__()
        self.function, self.config = function, PreTrainedConfig()
        self.device = device or next((w.device for w in self.parameters()), torch.device("cpu"))

    @property
    def dtype(self) -> torch.dtype:
        return next((w.dtype for w in self.parameters() if w.is_floating_point()), torch.float32)

    def get_input_embeddings(self) -> None:
        """Its layers are not known."""

    get_output_embeddings = get_input_embeddings

    def forward(self, input_ids: Tensor, use_cache: bool = False, **_: Any) -> Any:
        if use_cache:
            raise TypeError("A function takes no cache.")
        shape = tuple(input_ids.shape)
        try:
            output = self.function(input_ids)
            first = output[0] if isinstance(output, tuple) else output
            logits = torch.as_tensor(getattr(output, "logits", first), device=input_ids.device)
        except (torch.OutOfMemoryError, CancelledError):
            raise
        except Exception as error:
            raise EntrolabError(
                f"The model failed on ids of shape {shape}: {first_line(error)} "
                "If its context is shorter than that, set estimator.window."
            ) from error
        if logits.shape[:-1] != shape or not logits.is_floating_point():
            raise EntrolabError(
                f"For ids of shape {shape} the model must give float logits of shape "
                f"({shape[0]}, {shape[1]}, vocabulary), not {tuple(logits.shape)}."
            )
        return CausalLMOutput(logits=logits)


def is_ordinary(network: Any) -> bool:
    """Return whether it is a module with plain weights on one device, whose code nothing wraps.

    Quantised and offloaded models are not: a forward pass may rewrite their weights in place.
    """
    if not isinstance(network, nn.Module):
        return False
    weights = list(network.parameters())
    return (
        all(type(w) is nn.Parameter and w.is_floating_point() and not w.is_meta for w in weights)
        and len({w.device for w in weights}) == 1
        and not any("forward" in vars(module) for module in network.modules())
    )


def prepared(loaded: LoadedModel, dtype: str | None, device: str | None) -> tuple[Any, bool]:
    """Return a copy that shares the weights, or else the model itself, and whether it is a copy."""
    network, place = loaded.network, None if device is None else choose_device(device)
    if is_ordinary(network):
        shared = {id(w): nn.Parameter(w.data, requires_grad=False) for w in network.parameters()}
        with suppress(RuntimeError, TypeError):  # It may hold a lock or a computed tensor.
            network = copy.deepcopy(network, shared).eval()
    is_copy, is_cast = network is not loaded.network, dtype not in (None, loaded.dtype)
    if is_copy:
        network.to(place, getattr(torch, str(dtype)) if is_cast else None)
    elif is_cast or (place and not loaded.is_function):
        raise EntrolabError(
            f"{loaded} can only be scored as it is. Leave out estimator.dtype and estimator.device."
        )
    return Function(network, place) if loaded.is_function else network, is_copy
