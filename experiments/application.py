"""entrolab as a Hydra application: its search path, resolvers and entry point."""

import os
import re
import secrets
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import hydra
import yaml
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from entrolab.errors import EntrolabError, alternatives, first_line
from hydra_plugins.entrolab_sweeper import EntrolabSweeper

from .arguments import CORPUS_PATHS, as_overrides, key_of, separate
from .settings import Settings
from .studies import Study
from .subcommands import SUBCOMMANDS
from .summary import summarise
from .sweeper import SweeperConfig
from .sweeps import plan_sweep
from .task import Task, make_importable

PACKAGED = "pkg://entrolab.conf"

# Hydra copies every plugin's configs for each job, and 80 times for --help. The store already
# copies whatever it hands out, so sharing it is safe, and takes half a second off.
ConfigStore.__deepcopy__ = lambda store, _: store  # type: ignore[attr-defined]


class SearchPath(SearchPathPlugin):
    """Hydra would put `--config-dir` last, where a packaged file of the same name wins."""

    own_folder: Path | None = None

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if self.own_folder is not None:
            search_path.prepend("user", f"file://{self.own_folder}", SearchPathQuery("main"))
        if all(element.path != PACKAGED for element in search_path.get_path()):
            search_path.append("entrolab", PACKAGED)
        search_path.append("studies", "pkg://entrolab.experiments")


def _mode(_root_: DictConfig) -> str | None:
    return "MULTIRUN" if Study.node_of(_root_) is not None else None


def _unique() -> str:
    """Hydra names its folders to the second, so two launches could share one."""
    return secrets.token_hex(4)


def _subcommands() -> str:
    return "\n".join(f"  {name:13}{purpose}" for name, purpose in SUBCOMMANDS.items())


def _folder(flag: str, path: str) -> Path:
    if not (folder := Path(path).expanduser().absolute()).is_dir():
        raise EntrolabError(f"{flag} {path} is not a folder.")
    return folder


@contextmanager
def _set_up(config_dir: str | None) -> Iterator[None]:
    """Register the plugins and resolvers, and turn Hydra's errors into messages."""
    SearchPath.own_folder = None if config_dir is None else _folder("--config-dir", config_dir)
    for plugin in (SearchPath, EntrolabSweeper):  # Hydra's own scan misses an editable install.
        Plugins.instance().register(plugin)
    ConfigStore.instance().store("entrolab", SweeperConfig, "hydra/sweeper", provider="entrolab")
    for resolver in (_mode, _unique, _subcommands):
        name = f"entrolab.{resolver.__name__[1:]}"
        OmegaConf.register_new_resolver(name, resolver, use_cache=resolver is _unique, replace=True)
    try:
        yield
    except yaml.YAMLError as error:
        raise EntrolabError(f"A config is not valid YAML: {' '.join(str(error).split())}") from None
    except MissingConfigException as error:
        raise EntrolabError(_missing(error)) from None
    except (HydraException, OmegaConfBaseException) as error:
        cause = error.__cause__
        message = first_line(error if str(error) else cause or error)
        if "Ambiguous value" in message or "requires --multirun" in message:
            word = message.partition("'")[2].rpartition("'")[0].lstrip("+")
            message = f"{word} gives several values. Add -m to sweep them, or [ ] for a list."
        elif "Could not override" in message:
            message += " There is no such setting. For a column of your own, set labels.NAME."
        elif str(error) and cause is not None:
            message += f" {first_line(cause)}"
        raise EntrolabError(message) from None


def _missing(error: MissingConfigException) -> str:
    group, _, name = str(error.missing_cfg_file or "").rpartition("/")
    if not group or not error.options:
        return first_line(error)
    extras = " entrolab's extras joblib, submitit, ray and optuna add more." * ("hydra" in group)
    return f"{group}={name} is not known. {alternatives(name, error.options)}{extras}"


def _overrides(words: Sequence[str], has_own_config: bool = False) -> list[str]:
    keys = {*map(key_of, words)}
    names_a_file = keys & {f"corpus.{key}" for key in CORPUS_PATHS}
    if names_a_file and not (has_own_config or keys & {"corpus", "experiment"}):
        words = ["corpus=file", *words]
    words = [_study_file(word) if key_of(word) == "experiment" else word for word in words]
    return [override for word in words for override in as_overrides(word)]


def _study_file(word: str) -> str:
    """Make `experiment=path/to/study.yaml` an option of the group."""
    path = Path(word.partition("=")[2]).expanduser()
    if path.suffix.lower() not in (".yaml", ".yml") or (len(path.parts) == 1 and not path.exists()):
        return word.removeprefix("+")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    header = re.search(r"^#\s*@package\s+(\S+)", text, re.MULTILINE)
    if not isinstance(config := OmegaConf.create(text), DictConfig) or not config:
        raise EntrolabError(f"{path} must hold keys and values.")
    name = re.sub(r"[^A-Za-z0-9_-]", "_", path.stem)
    ConfigStore.instance().store(
        name, config, "experiment/file", header[1] if header else "experiment"
    )
    return f"experiment=file/{name}"


def _flag_value(flags: list[str], *names: str) -> str | None:
    return next((value for flag, value in pairwise(flags) if flag in names), None)


def run(arguments: Sequence[str]) -> int:
    """Run Hydra's own entry point, print the table, and return the exit status."""
    flags, words = separate(arguments)
    if flags[-1:] in (["-c"], ["--cfg"]) or (_flag_value(flags, "-c", "--cfg") or "")[:1] == "-":
        flags.insert(next(i for i, flag in enumerate(flags) if flag in ("-c", "--cfg")) + 1, "job")
    shows_jobs = _flag_value(flags, "-c", "--cfg") == "job" and bool(
        {"-m", "--multirun"} & {*flags}
    )
    if shows_jobs:  # Hydra can show only one config.
        flags = [flag for flag in flags if flag not in ("-c", "--cfg", "job", "--resolve")]
    if "--resolve" in flags and _flag_value(flags, "-c", "--cfg") == "hydra":
        # Hydra would first drop the job's keys, such as the `results_dir` that its folders lie in.
        flags = ["--package", "hydra", *flags]
        flags[next(i for i, flag in enumerate(flags) if flag in ("-c", "--cfg")) + 1] = "all"
    folders = []
    for flag in ("-cp", "--config-path", "-cd", "--config-dir"):
        if (path := _flag_value(flags, flag)) and "://" not in path:
            folders.append(_folder(flag, path))
            flags[flags.index(flag) + 1] = str(folders[-1])
    make_importable(folders)
    task = Task(folders, os.environ.get("HYDRA_FULL_ERROR") == "1", shows_jobs)
    with _set_up(_flag_value(flags, "-cd", "--config-dir")):
        has_own_config = _flag_value(flags, "-cn", "--config-name", "-cp", "--config-path")
        is_completing = {"-sc", "--shell-completion"} & {*flags}
        words = words if is_completing else _overrides(words, bool(has_own_config))
        try:
            with _as_hydras_process([*words, *flags]):
                hydra.main(PACKAGED, "config", version_base="1.3")(task)()
        except SystemExit as finished:
            return int(finished.code or 0)
        except ValueError as error:  # Flags that do not go together.
            raise error if "--" not in str(error) else EntrolabError(str(error)) from None
        finally:
            task.finish()
    if task.outcomes:
        summarise(task.outcomes, task.study)
    return int(any(outcome.record.failure for outcome in task.outcomes))


@contextmanager
def _as_hydras_process(arguments: list[str]) -> Iterator[None]:
    """Hydra reads `sys.argv`, and raises its errors only if HYDRA_FULL_ERROR is set."""
    argv, full_error = sys.argv, os.environ.get("HYDRA_FULL_ERROR", "0")
    sys.argv, os.environ["HYDRA_FULL_ERROR"] = [argv[0], *arguments], "1"
    try:
        yield
    finally:
        sys.argv, os.environ["HYDRA_FULL_ERROR"] = argv, full_error


def job_settings(
    words: Sequence[str], config_dir: str | None = None, multirun: bool = False
) -> list[Settings]:
    """Return the resolved settings of each job that a subcommand's words describe."""
    with _set_up(config_dir), hydra.initialize_config_module("entrolab.conf", version_base="1.3"):
        make_importable([SearchPath.own_folder] if SearchPath.own_folder else [])
        loader, overrides = GlobalHydra.instance().config_loader(), _overrides(words)
        mode = hydra.types.RunMode.MULTIRUN if multirun else hydra.types.RunMode.RUN
        sweep = plan_sweep(loader, loader.load_configuration("config", overrides, mode), overrides)
        configs = (loader.load_sweep_config(sweep.config, list(job)) for job in sweep.jobs)
        return [Settings.of(config, sweep.shared_keys) for config in configs]
