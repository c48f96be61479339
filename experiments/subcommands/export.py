"""Write one study that runs a folder's jobs again, and refuses texts or models that differ."""

import argparse
import re
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from entrolab.errors import EntrolabError
from entrolab.records.schema import Record
from entrolab.records.shards import merged, shard_sets
from entrolab.records.store import Store
from entrolab.runtime.atomic import write_atomically

from ..arguments import literal
from ..messages import say

_COMMIT = re.compile("[0-9a-f]{40}")
_PLAIN = re.compile(r"[A-Za-z_][\w./-]*", re.ASCII)
_NOT_TEXT = ("null", "true", "false", "inf", "nan")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default="results/runs", metavar="DIR")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="default: standard output"
    )


def run(options: argparse.Namespace) -> None:
    options_of = {group: _packaged(group) for group in ("corpus", "estimator")}
    jobs: list[list[str]] = []
    for record, path in map(merged, shard_sets(Store.at(options.folder).load())):
        if record.status == "superseded":
            continue
        if reason := _why_not(record, options_of):
            say(f"Left out {path and path.name}: {reason}")
        elif (job := _job(record, options_of)) not in jobs:
            jobs.append(job)
    if not jobs:
        raise EntrolabError(f"There are no jobs in {options.folder} that can be run again.")
    name = options.output.name if options.output else "FILE.yaml"
    text = f"# @package _global_\n# Run it with: entrolab experiment={name}\n"
    text += yaml.safe_dump({"jobs": jobs}, allow_unicode=True, width=1000)
    if options.output is None:
        print(text, end="")
        return
    with write_atomically(options.output.expanduser()) as file:
        file.write(text.encode())
    say(f"Saved {options.output}, with {len(jobs)} job{'s' * (len(jobs) > 1)}.")


def _packaged(group: str) -> dict[str, dict[str, Any]]:
    files = sorted((resources.files("entrolab.conf") / group).iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".yaml"): yaml.safe_load(file.read_bytes()) for file in files}


def _corpus_config(record: Record, corpora: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """A record of format 1 has none, but a named corpus's follows from its name."""
    named = corpora.get(record.corpus, {}) if record.schema_version == 1 else {}
    return record.config.corpus or (named if named.get("name") == record.corpus else {})


def _why_not(record: Record, options_of: dict[str, dict[str, dict[str, Any]]]) -> str | None:
    if record.status != "ok":
        return f"its job is {record.status}."
    if any(result.kind == "extrapolated" for result in record.estimates):
        return "it is a fit, which entrolab extrapolate makes again."
    if record.schema_version == 1:
        has_corpus = _corpus_config(record, options_of["corpus"])
        if has_corpus and record.inputs.estimator in options_of["estimator"]:
            return None
        return "format 1 holds no paths. Run its command again, which only adds them."
    return None if record.job_key else "its text or model was given in memory or through a pipe."


def _job(record: Record, options_of: dict[str, dict[str, dict[str, Any]]]) -> list[str]:
    inputs, corpus = record.inputs, dict(_corpus_config(record, options_of["corpus"]))
    fraction = record.training.train_fraction if record.training else 1
    if (
        fraction := inputs.settings.get("train_fraction", fraction)
    ) != 1 or "train_fraction" in inputs.settings:
        corpus["train_fraction"] = fraction
    estimator = record.config.estimator | {"split": record.split}
    estimator.setdefault(
        "_target_", options_of["estimator"].get(inputs.estimator, {}).get("_target_")
    )
    if "model_revision" in estimator and _COMMIT.fullmatch(inputs.fingerprints.get("model", "")):
        estimator["model_revision"] = inputs.fingerprints["model"]
    expected = {"revision": inputs.revision, **inputs.texts, **inputs.fingerprints}
    return [
        *_group("corpus", corpus, options_of["corpus"]),
        f"alphabet={inputs.alphabet}",
        *_group("estimator", estimator, options_of["estimator"]),
        *(f"labels.{name}={_spelled(value)}" for name, value in record.labels.items()),
        *(f"expect.{name}={_spelled(value)}" for name, value in expected.items()),
    ]


def _group(group: str, config: dict[str, Any], options: dict[str, dict[str, Any]]) -> list[str]:
    """Return the packaged option with this target, and every setting that has a value."""
    same = [
        name for name, option in options.items() if option.get("_target_") == config["_target_"]
    ]
    name = config["name"] if config.get("name") in same else next(iter(same), "custom")
    defaults, is_named = options[name], options[name].get("name") is not None
    words = [f"{group}={name}"]
    for key, value in config.items():
        is_implied = value == defaults.get(key) and (value is None or is_named or key == "_target_")
        if not is_implied:
            words.append(f"{group}.{key}={_spelled(value)}")
    return words


def _spelled(value: Any) -> str:
    """Return the value in Hydra's grammar. A secret is left for the reader to give."""
    match value:
        case str() if "<hidden " in value:
            return "???"
        case str():
            return (
                value
                if _PLAIN.fullmatch(value) and value.lower() not in _NOT_TEXT
                else literal(value)
            )
        case list():
            return f"[{','.join(map(_spelled, value))}]"
        case dict():
            return f"{{{','.join(f'{key}:{_spelled(item)}' for key, item in value.items())}}}"
    return "null" if value is None else str(value).lower()
