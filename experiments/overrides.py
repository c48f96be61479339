"""Command-line words as Hydra overrides, with paths and names taken just as they were typed."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from entrolab.errors import EntrolabError

TEXT_KEYS = frozenset(
    {
        "results_dir",
        *(f"corpus.{key}" for key in ("path", "train", "valid", "test", "name")),
        *(f"estimator.{key}" for key in ("model", "model_revision", "tokenizer", "lmplz")),
        *(f"corpus.{key}" for key in ("subset", "revision", "model")),
        *(f"estimator.{key}" for key in ("arpa_dir", "ranks", "bets", "source_column", "prefix")),
    }
)
"""Their values are never numbers, lists or interpolations, whatever they look like."""

_WORD = re.compile(r"(?P<prefix>\+{0,2}|~)(?P<key>[\w./@-]+)(?:=(?P<value>.*))?", re.DOTALL)


@dataclass(frozen=True)
class Setting:
    """One key, and an override for each value that is swept."""

    key: str
    overrides: tuple[str, ...]
    adds_key: bool

    @property
    def values(self) -> list[str]:
        return [override.partition("=")[2] for override in self.overrides]


def literal(text: str) -> str:
    """Hydra's spelling of a value that is just this text."""
    uninterpolated = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return QuotedString(uninterpolated, Quote.single).with_quotes()


def parse_settings(words: Iterable[str], may_sweep: bool) -> dict[str, Setting]:
    """By key. A later word overrides an earlier one."""
    return {setting.key: setting for setting in (_parse_setting(w, may_sweep) for w in words)}


def _parse_setting(word: str, may_sweep: bool) -> Setting:
    parts = _WORD.fullmatch(word)
    if parts is None or (parts["value"] is None and parts["prefix"] != "~"):
        raise EntrolabError(
            f"{word} is not a KEY=VALUE setting. If it is part of a path with spaces, quote the "
            "whole setting, as in 'corpus.path=My book.txt'. entrolab --help shows examples."
        )
    key, value, head = parts["key"], parts["value"], parts["prefix"] + parts["key"]
    if key.startswith("labels.") and not parts["prefix"]:
        head = f"++{key}"
        word = f"{head}={value}"
    is_column_name = key.endswith((".column", ".count_column")) and not (value or "").isdigit()
    if (key in TEXT_KEYS or is_column_name) and value not in (None, "null"):
        texts = _texts(key, value, may_sweep and key != "results_dir")
        if key == "results_dir":  # Hydra makes a folder there too, and would take ~ as a name.
            texts = [str(Path(text).expanduser()) for text in texts]
        overrides = [f"{head}={literal(text)}" for text in texts]
    elif (parsed := _parse(word)) is None:
        raise EntrolabError(
            f'Hydra cannot read {word}. For plain text, type "{head}={literal(value)}".'
        )
    elif not parsed.is_sweep_override():
        overrides = [word]
    elif not parsed.is_discrete_sweep() or parsed.is_hydra_override():
        raise EntrolabError(
            f"{word} cannot be swept. List the values of a corpus or estimator key."
        )
    elif not may_sweep:
        raise EntrolabError(
            f"{word} gives several values. Add -m to sweep them, or [ ] for a list."
        )
    else:
        overrides = [f"{head}={choice}" for choice in parsed.sweep_string_iterator()]
    return Setting(key, tuple(overrides), adds_key=parts["prefix"].startswith("+"))


def _parse(word: str) -> Override | None:
    try:
        return OverridesParser.create().parse_override(word)
    except HydraException:
        return None


def _texts(key: str, value: str, may_sweep: bool) -> list[str]:
    """A file that exists is itself. Otherwise Hydra's quotes hold, and commas separate a sweep."""
    if value and os.path.exists(os.path.expanduser(value)):  # noqa: PTH110, PTH111 (they never raise)
        return [value]
    if ("'" in value or '"' in value) and (parsed := _parse(f"{key}={value}")):
        if parsed.is_choice_sweep() and may_sweep:
            return [str(getattr(choice, "text", choice)) for choice in parsed.sweep_iterator()]
        if isinstance(text := parsed.value(), str):
            return [text]
    return value.split(",") if may_sweep else [value]
