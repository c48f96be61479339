"""A thin pass over the command line, so that Hydra takes paths and names as they were typed."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from entrolab.errors import EntrolabError

GROUPS = ("corpus", "alphabet", "estimator")
CORPUS_PATHS = ("path", "train", "valid", "test")
ESTIMATOR_PATHS = ("model", "reference", "tokenizer", "lmplz", "ranks", "bets")
_TEXT_KEYS = {
    "results_dir",
    *(
        f"corpus.{key}"
        for key in (*CORPUS_PATHS, "name", "subset", "revision", "model", "tokenizer")
    ),
    *(f"estimator.{key}" for key in (*ESTIMATOR_PATHS, "model_revision", "arpa_dir", "prefix")),
}
"""Their values are never numbers or lists, whatever they look like."""

_WORD = re.compile(r"(?P<prefix>\+{0,2}|~)(?P<key>[\w./@-]+)(?:=(?P<value>.*))?", re.DOTALL)
_BETWEEN_COMMAS = re.compile(r"(?:\$\{(?:[^{}]|\{[^{}]*\})*\}|[^,])+")
_FLAGS_WITH_A_VALUE = {"-cd", "-cp", "-cn", "-p", "--config-dir", "--config-path", "--config-name"}
_FLAGS_WITH_A_VALUE |= {"--package", "--experimental-rerun"}


def separate(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return Hydra's flags with their values, and the settings."""
    flags: list[str] = []
    settings: list[str] = []
    for before, word in zip(["", *words], words, strict=False):
        is_choice = before in ("-c", "--cfg", "-i", "--info") and not re.search("[=~]", word)
        if word.startswith("--") and "=" in word:
            flags += word.split("=", 1)
        else:
            is_flag = word.startswith("-") or before in _FLAGS_WITH_A_VALUE or is_choice
            (flags if is_flag else settings).append(word)
    return flags, settings


def key_of(word: str) -> str:
    return word.partition("=")[0].lstrip("+~")


def quoted(text: str) -> str:
    """Return Hydra's spelling of a string, in which resolvers still work."""
    return QuotedString(text, Quote.single).with_quotes()


def literal(text: str) -> str:
    """Return Hydra's spelling of just this text."""
    return quoted(re.sub(r"(\\*)\$\{", r"\1\1\\${", text))


def as_overrides(word: str) -> list[str]:
    """Return the overrides that do what the word means.

    Hydra first applies a setting to the default corpus and estimator, which may not have it. So it
    is passed with `++`, and entrolab checks the keys itself.
    """
    parts = _WORD.fullmatch(word)
    if parts is None or (parts["value"] is None and parts["prefix"] != "~"):
        raise EntrolabError(
            f"{word} is not a KEY=VALUE setting. If it is part of a path with spaces, quote the "
            "whole setting, as in 'corpus.path=My book.txt'. entrolab --help shows examples."
        )
    prefix, key, value = parts["prefix"], parts["key"], parts["value"]
    is_setting = key.startswith(("corpus.", "estimator.", "labels.", "expect."))
    if prefix == "~":
        return [f"++{key}=0", word] if is_setting and value is None else [word]
    is_column = re.search(r"[._]column$", key) and not value.isdigit()
    if (key in _TEXT_KEYS or is_column) and value != "null":
        value = _text_value(key, value)
    override = f"{'++' if is_setting else prefix}{key}={value}"
    if key.startswith("labels.") and not _is_valid(override):  # A name such as Français.
        override = f"++{key}={','.join(map(quoted, _BETWEEN_COMMAS.findall(value)))}"
    if not _is_valid(override):
        raise EntrolabError(
            f'Hydra cannot read {word}. For plain text, type "{key}={literal(value)}".'
        )
    return [override]


def _is_valid(override: str) -> bool:
    try:
        OverridesParser.create().parse_override(override)
    except HydraException:
        return False
    return True


def _text_value(key: str, value: str) -> str:
    """A file's name is itself. Otherwise Hydra's quotes and resolvers hold, and commas sweep."""

    def exists(text: str) -> bool:
        return os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111 (they never raise)

    if key == "results_dir" and value.startswith("~"):  # Hydra makes a folder there too.
        value = str(Path(value).expanduser())
    if exists(value):
        return literal(value)
    if re.search("^[{]|['\"]", value) and _is_valid(f"{key}={value}"):
        return value
    is_one = key in ("results_dir", "estimator.prefix") or value.startswith("glob(")
    texts = [value] if is_one else _BETWEEN_COMMAS.findall(value) or [""]
    return ",".join(literal(text) if exists(text) else quoted(text) for text in texts)
