"""Causal attention on a CPU, in two ways that are faster than torch's own where they apply.

Each takes tensors of (batch, heads, tokens, width), of which the queries are the last tokens, and
returns one of (batch, queries, heads, width).
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from .matmul import fast_linear

BLOCK_COLUMNS = 320  # Their scores against a window's keys stay in the cache.


def in_two_parts(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    """Attend to the cached keys without a mask and to the new ones causally, and merge the two."""
    n_cached = key.shape[2] - query.shape[2]
    flash = partial(torch.ops.aten._scaled_dot_product_flash_attention_for_cpu, query, scale=scale)
    old, old_weight = flash(key[:, :, :n_cached], value[:, :, :n_cached])
    new, new_weight = flash(key[:, :, n_cached:], value[:, :, n_cached:], is_causal=True)
    share = (new_weight - old_weight).sigmoid_()[..., None].to(old.dtype)
    return old.lerp_(new, share).transpose(1, 2).contiguous()


def in_blocks(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    """Attend a block of queries at a time, with the heads that share their keys taken together."""
    from .cpu_kernels import causal_exponentials

    (n_rows, n_heads, n_queries, _), (_, n_groups, n_keys, width) = query.shape, value.shape
    group, n_cached = n_heads // n_groups, n_keys - n_queries
    positions = np.arange(n_cached, n_keys, dtype=np.int32).repeat(group)
    queries = (query * scale).unflatten(1, (n_groups, group)).transpose(2, 3).flatten(2, 3)
    output, sums = query.new_empty((*queries.shape[:3], width)), query.new_empty(queries.shape[:3])
    for head in np.ndindex(n_rows, n_groups):
        keys, values = key[head].contiguous(), value[head].T.contiguous()
        own_queries, own_output, own_sums = (
            queries[head].contiguous(),
            output[head],
            sums[head].numpy(),
        )
        for start in range(0, len(positions), BLOCK_COLUMNS):
            block = slice(start, start + BLOCK_COLUMNS)
            n_seen = int(positions[block][-1]) + 1
            scores = fast_linear(keys[:n_seen], own_queries[block])
            causal_exponentials(scores.numpy(), positions[block], own_sums[block])
            own_output[block] = fast_linear(values[:, :n_seen], scores.T).T
    output /= sums[..., None]
    return output.unflatten(2, (n_queries, group)).transpose(1, 2).flatten(2, 3).contiguous()
