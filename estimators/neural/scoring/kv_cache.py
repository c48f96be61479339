"""Carrying keys and values from one window to the next, as Transformer-XL carries its memory.

The start token stays, the oldest tokens leave, and the keys of the rest are rotated back to their
new positions. That is possible only where positions are rotary.
"""

import sys
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

from entrolab.errors import EntrolabError

from ..fast_paths.patches import UNSUITABLE
from .heads import cache_options


def _rotated_back(network: Any, keys: Tensor, shift: int) -> Tensor:
    rotary = network.get_decoder().rotary_emb
    moved = keys.to(torch.float32, copy=True)
    cos, sin = rotary(moved, torch.full((1, 1), shift, device=keys.device))
    scale = getattr(rotary, "attention_scaling", 1.0)
    apply = sys.modules[type(rotary).__module__].apply_rotary_pos_emb
    part = moved[..., : cos.shape[-1]]  # Some models rotate only the first dimensions.
    part.copy_(apply(part[:, :0], part, cos / scale, -sin / scale)[1])
    return moved.to(keys.dtype)


LayerFutures = list[Future[list[Tensor]]]
"""The keys and values that one window passes to the next, layer by layer, as they become ready."""


def layer_futures(network: Any) -> LayerFutures:
    return [Future() for _ in range(network.config.get_text_config().num_hidden_layers)]


class KVCache(DynamicCache):  # type: ignore[misc]
    """The cache of one window's forward pass.

    A layer of the next window needs only the same layer of this one. So windows run at the same
    time on different cores, each a layer behind the one before.
    """

    def __init__(
        self, network: Any, past: LayerFutures, n_dropped: int, n_kept: int, present: LayerFutures
    ) -> None:
        """`n_kept` counts the start token. An empty `past` or `present` marks a chain's ends."""
        super().__init__()
        self.network, self.past, self.n_dropped, self.present = network, past, n_dropped, present
        # The model asks what is stored here only for its length, to make positions and masks.
        stand_in = torch.empty(1, 1, n_kept, 1, device=network.device)
        for layer in range(len(past)):
            super().update(stand_in, stand_in, layer)

    def update(self, keys: Tensor, values: Tensor, layer: int, *_: Any, **__: Any) -> Any:
        if self.past:
            old, kept = self.past[layer].result(), slice(1 + self.n_dropped, None)
            moved = _rotated_back(self.network, old[0][:, :, kept], self.n_dropped)
            keys = torch.cat([old[0][:, :, :1], moved, keys], dim=2)
            values = torch.cat([old[1][:, :, :1], old[1][:, :, kept], values], dim=2)
            old.clear()
        if self.present:
            self.present[layer].set_result([keys.detach(), values.detach()])
        return keys, values

    def close(self) -> None:
        """Release the next window, which would wait for ever after a failed pass."""
        for layer in self.present:
            layer.cancel()


def require_rotary(network: Any, probe: Tensor) -> None:
    """The same tokens at later positions must give the same keys, once rotated back.

    And reading them in two parts, with memory between, must give the model's own logits.
    """
    inputs, shift = probe[:1, : probe.shape[1] // 2], probe.shape[1] // 2
    tolerance = max(1e-3, 8 * torch.finfo(network.dtype).eps)

    def keys(first_position: int) -> list[Tensor]:
        positions = first_position + torch.arange(inputs.shape[1], device=inputs.device)[None]
        cache = DynamicCache()
        network(input_ids=inputs, position_ids=positions, **cache_options(network, cache))
        return [layer.keys for layer in cache.layers]

    with suppress(*UNSUITABLE), torch.inference_mode():
        pairs = zip(keys(0), keys(shift), strict=True)
        errors = [(_rotated_back(network, b, shift) - a).norm() / a.norm() for a, b in pairs]
        futures = layer_futures(network)
        caches = KVCache(network, [], 0, 0, futures), KVCache(network, futures, 0, shift, [])
        halves = zip(probe[:1, : 2 * shift].split(shift, 1), caches, strict=True)
        parts = []
        for half, cache in halves:
            parts.append(network(input_ids=half, **cache_options(network, cache)).logits)
            cache.close()
        whole = network(input_ids=probe[:1, : 2 * shift], use_cache=False).logits
        errors.append((torch.cat(parts, 1) - whole).norm() / whole.norm())
        if max(errors) < tolerance:
            return
    raise EntrolabError(
        "protocol=memory needs a model with rotary positions in every layer, such as Llama, "
        "SmolLM2 or Pythia. Use protocol=strided for this one."
    )
