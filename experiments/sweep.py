"""From a command line to a list of jobs, each a list of Hydra overrides."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

from entrolab.corpora import Corpus
from entrolab.errors import EntrolabError, alternatives

from .configs import GROUPS, Configs
from .overrides import Setting, parse_settings
from .studies import Study, read_study

Job = tuple[str, ...]
OF_JOBS = (*GROUPS, "labels")


@dataclass(frozen=True)
class Sweep:
    jobs: list[Job]
    launch_overrides: list[str]
    """What is the same for every job: the launcher's settings, `results_dir` and `force`."""
    study: Study | None


def plan_sweep(configs: Configs, words: Sequence[str], multirun: bool) -> Sweep:
    """What is typed on the command line applies to each job of a study, over the study's own."""
    typed = parse_settings(words, multirun)
    study: Study | None = None
    common: dict[str, Setting] = {}
    own_settings = [common]
    if chosen := typed.pop("experiment", None):
        study = read_study(configs, _only(chosen).partition("=")[2])
        common, *own_settings = (_unless_replaced(s, typed) for s in (study.common, *study.jobs))
    general = common | typed
    shared = {key: _only(s) for key, s in general.items() if _group(key) not in OF_JOBS}
    if "hydra/sweeper" in shared:
        raise EntrolabError("entrolab expands sweeps itself, so it takes no hydra/sweeper.")
    launcher = shared.get("hydra/launcher", "=basic").partition("=")[2]
    if launcher not in (installed := configs.options("hydra/launcher")):
        raise EntrolabError(
            f"hydra/launcher={launcher} is not installed. {alternatives(launcher, installed)} "
            "entrolab's extras joblib, submitit and ray add more."
        )
    for_jobs = [override for key, override in shared.items() if not key.startswith("hydra")]

    planner = _Planner(configs)
    jobs: list[Job] = []
    for own in own_settings:
        if misplaced := [key for key in own if _group(key) not in OF_JOBS]:
            raise EntrolabError(f"{misplaced[0]} is no setting of one job. Put it under `common`.")
        jobs += planner.expand(common | own | typed, must_apply=own)
    _require_used({key: s for key, s in general.items() if key not in shared}, planner.known)
    return Sweep([(*job, *for_jobs) for job in dict.fromkeys(jobs)], [*shared.values()], study)


def one_corpus(configs: Configs, words: Sequence[str]) -> Corpus:
    for key in parse_settings(words, may_sweep=False):
        if _group(key) not in ("corpus", "alphabet"):
            raise EntrolabError(f"Only a corpus and an alphabet are chosen here, not {key}.")
    [job] = plan_sweep(configs, words, multirun=False).jobs
    return configs.build(job)[0]


def _group(key: str) -> str:
    return key.partition(".")[0]


def _unless_replaced(settings: dict[str, Setting], typed: dict[str, Setting]) -> dict[str, Setting]:
    """A study's settings describe its own corpus or estimator, not one that is chosen instead."""
    return {key: setting for key, setting in settings.items() if _group(key) not in typed}


def _only(setting: Setting) -> str:
    if len(setting.overrides) != 1:
        raise EntrolabError(f"{setting.key} takes one value. Only the settings of jobs are swept.")
    return setting.overrides[0]


class _Planner:
    """In a sweep a setting applies to the corpora and estimators that have it."""

    def __init__(self, configs: Configs) -> None:
        self.read = cache(configs.read)
        self.defaults = configs.default_choices()
        self.known: set[str] = set()

    def expand(self, settings: dict[str, Setting], must_apply: dict[str, Setting]) -> list[Job]:
        choices = [
            [name.strip("'\"") for name in settings[group].values]
            if group in settings
            else [self.defaults[group]]
            for group in GROUPS
        ]
        jobs: list[Job] = []
        known = set()
        for names in product(*choices):
            chosen = dict(zip(GROUPS, names, strict=True))
            keys = {f"{g}.{key!s}" for g, name in chosen.items() for key in self.read(g, name)}
            keys.add("corpus.train_fraction")
            known |= keys
            applied = [s.overrides for s in settings.values() if _applies(s, keys)]
            head = tuple(f"{group}={name}" for group, name in chosen.items())
            jobs += [head + values for values in product(*applied)]
        _require_used(must_apply, known)
        self.known |= known
        return jobs


def _require_used(settings: dict[str, Setting], keys: set[str]) -> None:
    for key, setting in settings.items():
        if key not in GROUPS and not _applies(setting, keys):
            group = _group(key)
            known = [k for k in keys if _group(k) == group and not k.endswith("._target_")]
            own_text = key in ("corpus.path", "corpus.train", "corpus.valid", "corpus.test")
            hint = "For your own text add corpus=file." if own_text else alternatives(key, known)
            raise EntrolabError(f"No {group} chosen here has the setting {key}. {hint}")


def _applies(setting: Setting, keys: set[str]) -> bool:
    top = ".".join(setting.key.split(".")[:2])
    if _group(setting.key) == "labels":
        return True
    return _group(setting.key) in GROUPS and "." in top and (setting.adds_key or top in keys)
