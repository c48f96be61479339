"""From Python objects to the plain values that a record holds and its signature covers."""

import dataclasses
import hashlib
import math
import os
import re
import sys
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from entrolab.errors import EntrolabError, without_credentials
from entrolab.runtime.digests import digest

_SECRET = re.compile(r"(^|(?:api|access|auth|hf|hub)_)token$|secret|password|api_?key", re.I)


@runtime_checkable
class InMemory(Protocol):
    """A setting's value that exists only in this process, such as a loaded model.

    A record holds its `str`, and the estimator's `Identity` its fingerprint.
    """

    def fingerprint(self) -> str: ...


def class_path(kind: type) -> str:
    """Return the shortest name that imports the class, which outlasts a move of its file."""
    packages = accumulate(kind.__module__.split("."), "{}.{}".format)
    exporting = (p for p in packages if getattr(sys.modules.get(p), kind.__name__, None) is kind)
    return f"{next(exporting, kind.__module__)}.{kind.__qualname__}"


def fields_with(estimator: Any, metadata: Mapping[str, bool]) -> tuple[str, ...]:
    """Return the names of the fields of an estimator, or of its class, that have this metadata."""
    fields = dataclasses.fields(estimator)
    return tuple(field.name for field in fields if metadata.items() <= field.metadata.items())


def settings_of(estimator: Any) -> dict[str, Any]:
    """Return the class as `_target_`, and the fields that can change the number."""
    fields = (f for f in dataclasses.fields(estimator) if not f.metadata.get("speed_only"))
    settings = {field.name: getattr(estimator, field.name) for field in fields}
    return {"_target_": class_path(type(estimator)), **settings}


def plain(value: Any, name: str = "") -> Any:
    """Return the value in JSON's types. A secret becomes a digest, so that it still counts."""
    if value is not None and _SECRET.search(name):
        return _hidden(digest(plain(value)))
    match value:
        case Enum():
            return plain(value.value)
        case np.generic() | np.ndarray():
            return plain(value.tolist())
        case float() if not math.isfinite(value):
            return str(value)
        case None | bool() | int() | float():
            return value
        case str() | os.PathLike():
            text = os.fsencode(value).decode(errors="backslashreplace")
            shown = without_credentials(text)
            return text if shown == text else f"{shown} {_hidden(text)}"
        case Mapping():
            return {str(key): plain(item, str(key)) for key, item in value.items()}
        case list() | tuple() | range():
            return [plain(item) for item in value]
        case InMemory():
            return str(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return plain(settings_of(value))
    raise EntrolabError(
        f"{name or 'A setting'} holds {value!r:.40}, which a record cannot. "
        "Give text, numbers, lists, dictionaries or dataclasses."
    )


@cache
def _hidden(secret: str) -> str:
    """The hash is a slow one, so that a short password cannot be found from it by trial."""
    hashed = hashlib.scrypt(secret.encode(), salt=b"entrolab", n=1 << 14, r=8, p=1, dklen=8)
    return f"<hidden {hashed.hex()}>"


def in_memory_values(settings: Mapping[str, Any]) -> Iterator[InMemory]:
    return (value for value in settings.values() if isinstance(value, InMemory))


def relative_locations(locations: Mapping[str, Path], folder: Path) -> dict[str, str]:
    """Return the paths as seen from the results folder.

    They then stay the same if the user changes folder, or moves the whole project.
    """
    found = {}
    for name, path in locations.items():
        is_same_drive = path.absolute().drive == folder.drive
        found[name] = plain(os.path.relpath(path, folder) if is_same_drive else path)
    return found
