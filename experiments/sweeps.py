"""From a sweep's overrides to its jobs. A setting applies to the targets that have it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, product

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from entrolab.errors import EntrolabError, require_choice

from .arguments import GROUPS, as_overrides, key_of
from .patterns import swept_paths
from .settings import keys_of, require_known, require_read
from .studies import Study

Overrides = tuple[str, ...]
Choices = dict[str, list[Overrides]]
"""By key: the overrides of each value that is swept."""

_OF_THE_LAUNCH = ("hydra", "results_dir")


@dataclass
class Sweep:
    config: DictConfig
    """With the launcher's settings."""
    study: Study | None
    jobs: list[Overrides] = field(default_factory=list)
    shared_keys: set[str] = field(default_factory=set)
    """Those that some corpus or estimator of the sweep has."""


def plan_sweep(loader: ConfigLoader, config: DictConfig, overrides: Sequence[str]) -> Sweep:
    """What is typed applies to each job of a study, over the study's own settings."""
    typed = _choices(loader, config, overrides)
    if len(experiments := typed.get("experiment", [])) > 1:
        others = [override for override in overrides if key_of(override) != "experiment"]
        each = [[*experiment, *others] for experiment in experiments]
        sweeps = [plan_sweep(loader, _compose(loader, config, own), own) for own in each]
        jobs = [job for sweep in sweeps for job in sweep.jobs]
        return Sweep(config, None, jobs, set().union(*(sweep.shared_keys for sweep in sweeps)))
    study = Study.of(config)
    common = [*chain(*map(as_overrides, study.common if study else []))]
    if for_launch := [word for word in common if key_of(word).startswith(_OF_THE_LAUNCH)]:
        config = _compose(loader, config, [*for_launch, *overrides])
    sweep = Sweep(config, study)

    def own(words: Iterable[str]) -> Choices:
        """A study's settings describe its own corpus or estimator, not one that is typed."""
        found = _choices(loader, config, words).items()
        return {key: values for key, values in found if key.partition(".")[0] not in typed}

    general = own(word for word in common if not key_of(word).startswith("hydra"))
    for words in study.jobs if study else [[]]:
        if misplaced := [word for word in words if key_of(word).startswith("hydra")]:
            raise EntrolabError(f"{misplaced[0]} is no setting of one job. Put it under `common`.")
        of_job = own(chain(*map(as_overrides, words)))
        known = _expand(loader, general | of_job | typed, sweep)
        require_known(_setting_keys(of_job), known)
        sweep.shared_keys |= known
    require_known(_setting_keys(general | typed), sweep.shared_keys)
    require_read(
        config, [*overrides, *common], {key_of(w) for job in sweep.jobs for w in job if w[0] == "+"}
    )
    sweep.jobs = list(dict.fromkeys(sweep.jobs))
    return sweep


def _compose(loader: ConfigLoader, config: DictConfig, overrides: Sequence[str]) -> DictConfig:
    """Return the config again under other overrides. Hydra's own stay, and win."""
    words = [*overrides, *config.hydra.overrides.hydra]
    again = loader.load_configuration(config.hydra.job.config_name, words, RunMode.MULTIRUN)
    OmegaConf.copy_cache(config, again)
    return again


def _choices(loader: ConfigLoader, config: DictConfig, words: Iterable[str]) -> Choices:
    """A later word for a key replaces an earlier one."""
    found: Choices = {}
    for parsed in OverridesParser.create(loader).parse_overrides(list(words)):
        key, word = parsed.key_or_group, str(parsed.input_line)
        if not parsed.is_sweep_override():
            words = [word]
        elif parsed.is_discrete_sweep():
            words = [f"{parsed.get_key_element()}={v}" for v in parsed.sweep_string_iterator()]
        else:
            raise EntrolabError(
                f"{word.lstrip('+')} needs a sweeper that samples, such as hydra/sweeper=optuna."
            )
        found[key] = [one for word in words for one in _values(config, key, word)]
    return found


def _values(config: DictConfig, key: str, word: str) -> list[Overrides]:
    if word.startswith("~"):
        return [tuple(as_overrides(word))]
    if "*" in word or "?" in word or "[" in word or "glob(" in word:
        value = OverridesParser.create().parse_override(word).value()
        resolved = (
            OmegaConf.create({"value": value}, parent=config).value
            if isinstance(value, str)
            else None
        )
        if isinstance(resolved, str) and (paths := swept_paths(key, resolved)):
            return paths
    return [(word,)]


def _setting_keys(keys: Iterable[str]) -> list[str]:
    """Return those that lie in a group, as far as its own keys: `corpus.files` for a deeper one."""
    parts = (key.split(".") for key in keys)
    return [".".join(part[:2]) for part in parts if part[0] in GROUPS and len(part) > 1]


def _expand(loader: ConfigLoader, choices: Choices, sweep: Sweep) -> set[str]:
    """Add the jobs of every combination of values, and return the keys that their targets have."""
    groups = [group for group in GROUPS if group in choices]
    typed_keys, every_known = set(_setting_keys(choices)), set()
    for chosen in product(*(choices[group] for group in groups)):
        names = {
            group: words[-1].partition("=")[2].strip("'\"")
            for group, words in zip(groups, chosen, strict=True)
        }
        known: set[str] = set()
        for group in GROUPS:
            own = keys_of(group, _target(loader, sweep.config, group, names.get(group)))
            known |= (
                {key for key in typed_keys if key.startswith(f"{group}.")} if own is None else own
            )
        applied = {
            key: values
            for key, values in choices.items()
            if key not in GROUPS and known.issuperset(_setting_keys([key]))
        }
        # A label that is typed comes after the one that a pattern gives, and so wins.
        ordered = sorted(applied, key=lambda key: key.startswith("labels."))
        for values in product(*map(applied.__getitem__, applied)):
            by_key = dict(zip(applied, values, strict=True))
            sweep.jobs.append(tuple(chain(*chosen, *map(by_key.__getitem__, ordered))))
        every_known |= known
    return every_known


def _target(loader: ConfigLoader, config: DictConfig, group: str, name: str | None) -> object:
    if not name or name == config.hydra.runtime.choices.get(group):
        return OmegaConf.select(config, f"{group}._target_")
    require_choice(group, name, loader.get_group_options(group))
    # Reading the option's own file takes far less time than composing a config.
    source = next(source for source in loader.get_sources() if source.is_config(f"{group}/{name}"))
    option = source.load_config(f"{group}/{name}").config
    if not isinstance(option, DictConfig):
        raise EntrolabError(f"{group}/{name}.yaml must hold keys and values, not a list.")
    if "_target_" in option or group == "alphabet":
        return option.get("_target_")
    return OmegaConf.select(_compose(loader, config, [f"{group}={name}"]), f"{group}._target_")
