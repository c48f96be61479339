"""Sweeping over the files or folders that a pattern matches."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path

from entrolab.errors import EntrolabError

from .arguments import CORPUS_PATHS, literal


def swept_paths(key: str, value: str) -> list[tuple[str, ...]] | None:
    """Return the overrides for each match, in natural order, or None if the value is no pattern.

    A plain pattern is one corpus, so there the sweep is written `glob(PATTERN)`. Models whose names
    differ in one number get it as the label `step`.
    """
    group, _, name = key.partition(".")
    is_model = group == "estimator" and name in ("model", "reference")
    if not (is_model or (group == "corpus" and name in CORPUS_PATHS)) or os.path.exists(value):  # noqa: PTH110
        return None
    explicit = re.fullmatch(r"glob\((.*)\)", value)
    if not (explicit or (is_model and glob.has_magic(value))):
        return None
    pattern = str(Path(explicit[1] if explicit else value).expanduser())
    if Path(pattern).is_dir():
        pattern = f"{glob.escape(pattern)}/*"
    paths = sorted(glob.glob(pattern, recursive=True), key=_natural)  # noqa: PTH207
    if not paths:
        raise EntrolabError(f"Nothing matches {key}={value}.")
    steps = _steps(paths) if key == "estimator.model" else []
    labels: list[tuple[str, ...]] = [(f"++labels.step={step}",) for step in steps]
    labels = labels or [()] * len(paths)
    return [(*label, f"++{key}={literal(path)}") for label, path in zip(labels, paths, strict=True)]


def require_no_pattern(groups: Mapping[str, Mapping[str, object]]) -> None:
    for group, settings in groups.items():
        for name, value in settings.items():
            if isinstance(value, str) and swept_paths(f"{group}.{name}", value):
                raise EntrolabError(f"{group}.{name}={value} is a sweep. Add -m.")


def _natural(path: str) -> list[str | int]:
    """Return the text and the numbers of a name, in turn."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", path))]


def _steps(paths: list[str]) -> list[str | int]:
    names = [_natural(path) for path in paths]
    if len({tuple(name[::2]) for name in names}) > 1 or len(names[0]) == 1:
        return []
    varying = [i for i in range(1, len(names[0]), 2) if len({name[i] for name in names}) > 1]
    return [name[(varying or [-2])[-1]] for name in names]
