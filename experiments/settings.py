"""From a job's composed config to its corpus and estimator."""

import inspect
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import hydra.utils
from omegaconf import DictConfig, OmegaConf

from entrolab.corpora.loading import build, build_corpus, resolve_target
from entrolab.errors import EntrolabError, alternatives, require_flag
from entrolab.jobs.job import Job
from entrolab.records.store import Store

from .arguments import CORPUS_PATHS, GROUPS
from .studies import STUDY_KEYS

_DEFAULTS = {"results_dir": "results/runs", "labels": {}, "force": False, "expect": {}}
_DEFAULTS |= {
    "objective": "bits_per_char",
    "alphabet": {"name": "raw"},
    "corpus": {},
    "estimator": {},
}
_OF_INSTANTIATE = ("_convert_", "_recursive_")


def keys_of(group: str, target: object) -> set[str] | None:
    """Return the full keys that a target takes, or None if it takes any or cannot be imported."""
    if group == "alphabet":
        return {"alphabet.name"}
    try:
        parameters = inspect.signature(resolve_target(group, {"_target_": target})).parameters
    except Exception:  # Its job will say why.
        return None
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return None
    general = ["_target_", *_OF_INSTANTIATE, *["train_fraction"] * (group == "corpus")]
    return {f"{group}.{name}" for name in (*parameters, *general)}


def require_known(keys: Iterable[str], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            group, _, name = key.partition(".")
            own = [k for k in known if k.startswith(f"{group}.") and not k.endswith("_")]
            is_own_text = group == "corpus" and name in CORPUS_PATHS
            hint = "For your own text add corpus=file." if is_own_text else alternatives(key, own)
            raise EntrolabError(
                f"No {group} chosen here has the setting {key}. {hint} "
                f"For a column of your own, set labels.{name}."
            )


def require_read(config: DictConfig, words: Iterable[str] = (), added: Iterable[str] = ()) -> None:
    """Refuse a key, of the config or `added` by a job, that nothing reads or interpolates."""
    text = repr([OmegaConf.to_container(config), *words])
    for key in (*map(str, config), *(re.split("[./@]", key)[0] for key in added)):
        is_read = key in (*_DEFAULTS, *STUDY_KEYS, "experiment", "hydra")
        if not (is_read or re.search(rf"\$\{{(?:oc\.\w+:)?\s*\.*{re.escape(key)}\b", text)):
            raise EntrolabError(f"Nothing reads the key {key}. For a column, set labels.{key}.")


@dataclass(frozen=True)
class Settings:
    """One job's config, resolved."""

    corpus: dict[str, Any]
    alphabet: dict[str, Any]
    estimator: dict[str, Any]
    results_dir: str
    labels: dict[str, Any]
    force: bool
    objective: str
    expect: dict[str, Any]
    """The digests of its texts and models, and its revision, as `entrolab export` wrote them."""

    @classmethod
    def of(cls, config: DictConfig, shared_keys: Collection[str] | None) -> "Settings":
        """In a sweep, `shared_keys` are left to the corpora and estimators that have them.

        Without any, a key that this job's target does not take is an error.
        """
        names = [name for name in _DEFAULTS if name in config]
        values: Any = _DEFAULTS | {name: _resolved(config, name) for name in names}
        require_flag("force", values["force"])
        for group in GROUPS:
            if not isinstance(own := values[group], dict) or not own:
                raise EntrolabError(f"Choose one with {group}=NAME. --help lists them.")
            keys = {f"{group}.{name}": name for name in own}
            known = keys_of(group, own.get("_target_"))
            known = set(keys) if known is None else known
            if shared_keys is None:
                require_known(keys, known)
            left_out = {keys[key] for key in keys.keys() - known if key in (shared_keys or ())}
            values[group] = {k: v for k, v in own.items() if k not in (*left_out, *_OF_INSTANTIATE)}
        return cls(**values)

    @property
    def store(self) -> Store:
        return Store.at(str(self.results_dir))

    def build_corpus(self) -> Any:
        corpus = build_corpus(self.corpus | _nested(self.corpus), self.alphabet["name"])
        return replace(corpus, config={name: self.corpus[name] for name in corpus.config})

    def build_estimator(self) -> Any:
        return build("estimator", self.estimator | _nested(self.estimator))

    def plan(self, corpus: Any = None, launched: float | None = None, position: int = 0) -> Job:
        configs = {name: value for name, value in self.estimator.items() if _has_target(value)}
        estimator = self.build_estimator()
        job = Job.plan(
            corpus or self.build_corpus(), estimator, self.labels, launched, position, configs
        )
        found = {"revision": job.inputs.revision, **job.inputs.texts, **job.inputs.fingerprints}
        for name, expected in (self.expect or {}).items():
            if found.get(name) != expected:
                what = f"the {name} split's digest" if name in job.inputs.texts else f"the {name}"
                raise EntrolabError(
                    f"This is not what the study measured: {what} is {found.get(name)}, and it "
                    f"expects {expected}. To measure it anyway, add '~expect.{name}'."
                )
        return job


def _resolved(config: DictConfig, name: str) -> Any:
    node = config[name]
    if not OmegaConf.is_config(node):
        return node
    return OmegaConf.to_container(node, resolve=True, throw_on_missing=True)


def _has_target(value: Any) -> bool:
    if isinstance(value, dict):
        return "_target_" in value or any(map(_has_target, value.values()))
    return isinstance(value, list) and any(map(_has_target, value))


def _nested(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the objects of the settings that hold a `_target_`, as Hydra instantiates them."""
    return {
        name: hydra.utils.instantiate({"value": value}, _convert_="all")["value"]
        for name, value in config.items()
        if _has_target(value)
    }
