"""A digest of what a model in memory computes.

That is its config, its weights, and every way in which it differs from a model newly built from the
config: adapters and their state, hooks, replaced layers, edited attributes and buffers.
"""

import copy
import hashlib
import inspect
import sys
from collections import ChainMap, OrderedDict
from collections.abc import Iterable, Iterator, MutableMapping
from contextlib import suppress
from enum import Enum
from functools import partial
from itertools import chain
from logging import Logger
from numbers import Number
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel

from ..scoring.heads import Batch, own_logits
from .in_memory import Function, is_ordinary


def fingerprint(network: Any, vocabulary: str) -> str:
    digest = hashlib.sha256((network.config.to_json_string() + vocabulary).encode())
    # A quantised layer may rewrite its weights when it is asked for its state_dict.
    held = network.state_dict().values() if is_ordinary(network) else network.parameters()
    for weights in chain(held, _offloaded_weights(network)):
        for part in _contents(weights, {}):
            digest.update(part)
    for part in _edits(network):
        digest.update(part)
    return digest.hexdigest()


def _offloaded_weights(network: nn.Module) -> Iterator[Tensor]:
    for module in network.modules():
        if any(weights.is_meta for weights in module.parameters(recurse=False)):
            from accelerate.utils import align_module_device

            with align_module_device(module, torch.device("cpu")):
                yield from module.parameters(recurse=False)


def function_fingerprint(function: Any, vocabulary: str) -> str:
    """Its logits on a probe count too, since compiled code may hold what cannot be reached."""
    probed = Function(function)
    contents = _digest((function, type(function).__call__, vocabulary), {})
    ids = torch.arange(4, device=probed.device)[None]
    with torch.no_grad():
        return _digest((contents, own_logits(probed, Batch(ids, ids >= 0, ids))), {})


def _edits(network: nn.Module) -> Iterator[bytes]:
    """Yield nothing for a model that is just as its class builds it."""
    built = _newly_built(network)
    # The loop reaches every module, and the caller every parameter, so a name stands for each.
    known: dict[int, Any] = {
        id(part): name
        for root in (network, built.get("", network))
        for name, part in (*root.named_modules(), *root.named_parameters())
    }
    for name, module in network.named_modules():
        fresh = built.get(name)
        forward = type(module).forward
        if type(fresh) is not type(module) or not _is_installed(forward):
            yield _digest((name, type(module), forward), known).encode()
            fresh = None
        for key, value in vars(module).items():
            if key == "training" or (fresh is not None and _is_bookkeeping(fresh, key, value)):
                continue
            own = _digest(value, known)
            if fresh is None or key not in vars(fresh) or own != _digest(vars(fresh)[key], known):
                yield f"{name} {key} {own}".encode()


def _is_bookkeeping(fresh: nn.Module, key: str, value: Any) -> bool:
    """Return whether this is a note that loading leaves, such as the model's name."""
    if callable(value) or "hooks" in key or "buffers" in key:
        return False
    return isinstance(fresh, PreTrainedModel) or key not in vars(fresh)


def _newly_built(network: nn.Module) -> dict[str, nn.Module]:
    """Return the modules that the config describes, with real buffers but no weights."""

    def on_meta(_module: nn.Module, _name: str, weights: nn.Parameter) -> Any:
        return weights if weights.is_meta else nn.Parameter(weights.to("meta"), False)

    if isinstance(network, PreTrainedModel):
        without_weights = nn.modules.module.register_module_parameter_registration_hook(on_meta)
        with without_weights, torch.random.fork_rng([]), suppress(TypeError):
            return dict(type(network)(copy.deepcopy(network.config)).named_modules())
    return {}


def _digest(value: Any, known: dict[int, Any]) -> str:
    digest = hashlib.sha256()
    for part in _contents(value, ChainMap({}, known)):
        digest.update(part)
    return digest.hexdigest()


def _is_installed(function: Any) -> bool:
    """Return whether this is a library's function, which its name identifies."""
    file, package = function.__code__.co_filename, function.__globals__.get("__name__", "")
    is_known = package.partition(".")[0] in ("torch", "transformers", *sys.stdlib_module_names)
    return is_known or "-packages" in file


def _contents(value: Any, seen: MutableMapping[int, Any]) -> Iterator[Any]:
    """Yield buffers that hold all that can be reached from a value, and no memory addresses."""
    if isinstance(value, str | bytes | Number | np.generic | Enum | torch.dtype | type | None):
        yield f"{value!r},".encode()
    elif id(value) in seen or isinstance(value, ModuleType | PreTrainedConfig | Logger):
        yield (name if isinstance(name := seen.get(id(value)), str) else ".").encode()
    elif type(value) in (Tensor, nn.Parameter):
        if not value.is_meta:
            yield value.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy()
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield value.tobytes()
    else:
        seen[id(value)] = value
        yield f"{type(value).__name__}(".encode()
        for part in _parts(value):
            yield from _contents(part, seen)
        yield b")"


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):  # Hooks are numbered through the whole process.
        is_hooks = isinstance(value, OrderedDict) and all(type(key) is int for key in value)
        return value.values() if is_hooks else value.items()
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, set | frozenset):
        return sorted(_digest(item, {}) for item in value)
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, FunctionType):
        used = inspect.getclosurevars(value)
        code = () if _is_installed(value) else (value.__code__, used.globals)
        return value.__qualname__, value.__defaults__, value.__kwdefaults__, used.nonlocals, code
    if isinstance(value, nn.Module):
        state = {key: item for key, item in vars(value).items() if key != "training"}
        return state, type(value).forward
    # A quantised tensor keeps its scales as attributes, and its codes there or as its own data.
    has_data = isinstance(value, Tensor) and not hasattr(value, "__tensor_flatten__")
    data = value.as_subclass(Tensor) if has_data else getattr(value, "__name__", None)
    return data, getattr(value, "__dict__", None)
