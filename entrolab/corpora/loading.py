"""Corpora, by name or by path."""

import inspect
import os
import pkgutil
from collections.abc import Mapping
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from entrolab.corpora.alphabets import Alphabet
from entrolab.corpora.corpus import SHARES, Corpus
from entrolab.corpora.counts import CountTable
from entrolab.errors import EntrolabError, alternatives, require_choice


def resolve_target(group: str, config: Mapping[str, Any]) -> Any:
    """Return the class or function that a config's `_target_` names."""
    try:
        return pkgutil.resolve_name(config.get("_target_", ""))
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        target = config.get("_target_")
        raise EntrolabError(f"Cannot import {group}._target_={target}: {error}.") from None


def build(group: str, config: Mapping[str, Any]) -> Any:
    """Call a config's `_target_` with its other keys. Values are passed as they are."""
    target = resolve_target(group, config)
    settings = {key: value for key, value in config.items() if key != "_target_"}
    signature = inspect.signature(target)
    try:
        signature.bind(**settings)
    except TypeError as error:
        known = ", ".join(signature.parameters)
        raise EntrolabError(f"The {group}'s settings are {known}, but it {error}.") from None
    return target(**settings)


def build_corpus(config: Mapping[str, Any], alphabet: str) -> Any:
    """Return the `Corpus` or `CountTable` of a config. `train_fraction` applies to any corpus."""
    own = {key: value for key, value in config.items() if key != "train_fraction"}
    corpus = build("corpus", own)
    if isinstance(corpus, CountTable):
        return replace(corpus, alphabet=Alphabet(alphabet), config=own)
    if not isinstance(corpus, Corpus):
        raise EntrolabError(f"corpus._target_={config['_target_']} must return an entrolab.Corpus.")
    return replace(
        corpus,
        alphabet=Alphabet(alphabet),
        train_fraction=config.get("train_fraction"),
        known_source=corpus.known_source if alphabet == "raw" else None,
        config=own,
    )


def load_corpus(source: Any = "file", alphabet: str = "raw", **settings: Any) -> Any:
    """Open a corpus by name (`"wikitext2"`) or by path. Splits are read when first used.

    `source`, or each of `train`, `valid` and `test`, may also be a list of strings, a pandas Series
    or a DataFrame. `settings` are those of the command's `corpus.` keys, such as `encoding`.
    """
    texts = [source, *(settings.get(split) for split in SHARES)]
    if any(not isinstance(given, str | os.PathLike | None) for given in texts):
        known = (*SHARES, "name", "column", "prompt_column", "documents", "train_fraction")
        for key in settings:
            require_choice("setting", key, known)
        if not (isinstance(source, str) and source == "file"):
            if settings.keys() & SHARES:
                raise EntrolabError("Give either one text to cut, or train, valid and test.")
            settings["all"] = source
        target = {"_target_": "entrolab.corpora.in_memory.memory_corpus"}
        return replace(build_corpus(target | settings, alphabet), config={})
    folder = resources.files("entrolab.conf") / "corpus"
    configs = {file.name.removesuffix(".yaml"): file for file in folder.iterdir()}
    if not (isinstance(source, str) and source in configs):
        if str(source).isidentifier() and not Path(source).exists():
            raise EntrolabError(f"{source} is no file or corpus. {alternatives(source, configs)}")
        source, settings = "file", {"path": source, **settings}
    config = yaml.safe_load(configs[source].read_text(encoding="utf-8"))
    for key in settings:
        require_choice("setting", key, config.keys() - {"_target_"} | {"train_fraction"})
    return build_corpus(config | settings, alphabet)
