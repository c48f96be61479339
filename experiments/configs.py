"""Hydra's view of the packaged configs and the user's own."""

import secrets
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import hydra.version
import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.default_element import GroupDefault
from hydra.core.utils import JobRuntime, setup_globals
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from entrolab.corpora.loading import build, build_corpus
from entrolab.errors import EntrolabError, first_line, require_choice
from entrolab.estimator import Estimator

GROUPS = ("corpus", "alphabet", "estimator")


def _unique() -> str:
    return secrets.token_hex(4)


def make_importable(own_folder: Path | None) -> None:
    """For the modules that a user's `_target_`s name. Each worker process has to do this too."""
    if own_folder is not None and str(own_folder) not in sys.path:
        sys.path.append(str(own_folder))


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except yaml.YAMLError as error:
        raise EntrolabError(f"A config is not valid YAML: {' '.join(str(error).split())}") from None
    except (HydraException, OmegaConfBaseException) as error:
        raise EntrolabError(first_line(error if str(error) else error.__cause__ or error)) from None


class Configs:
    """`hydra.main` would put a user's folder last, where a packaged file of the same name wins."""

    def __init__(self, own_folder: str | None) -> None:
        hydra.version.setbase("1.3")
        setup_globals()
        # Hydra names its folders to the second, so two launches could share one.
        OmegaConf.register_new_resolver("unique", _unique, use_cache=True, replace=True)
        JobRuntime().set("name", "entrolab")
        search_path = create_config_search_path("pkg://entrolab.conf")
        packaged = SearchPathQuery(provider="main")
        search_path.append("studies", "pkg://entrolab.experiments", anchor=packaged)
        self.own_folder = None if own_folder is None else Path(own_folder).expanduser().absolute()
        if self.own_folder is not None:
            if not self.own_folder.is_dir():
                raise EntrolabError(f"--config-dir {own_folder} is not a folder.")
            search_path.prepend("user", f"file://{self.own_folder}", anchor=packaged)
        make_importable(self.own_folder)
        self.loader = ConfigLoaderImpl(search_path)

    def options(self, group: str) -> list[str]:
        return self.loader.get_group_options(group)

    def require_option(self, group: str, name: str) -> None:
        require_choice(group, name, self.options(group))

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        with plain_errors():
            return self.loader.load_configuration("config", list(overrides), RunMode.MULTIRUN)

    def default_choices(self) -> dict[str, str]:
        with plain_errors():
            found = self.loader.repository.load_config("config")
        assert found is not None
        listed = (d for d in found.defaults_list or [] if isinstance(d, GroupDefault))
        return {str(default.group): str(default.value) for default in listed}

    def read(self, group: str, name: str) -> DictConfig:
        """One option of a group, with what its own defaults list brings in."""
        self.require_option(group, name)
        with plain_errors():
            found = self.loader.repository.load_config(f"{group}/{name}")
        assert found is not None
        if found.defaults_list:
            return self.compose([f"{group}={name}"])[group]
        if not isinstance(found.config, DictConfig):
            raise EntrolabError(f"{group}/{name}.yaml must hold keys and values, not a list.")
        return found.config

    def build(self, overrides: Sequence[str]) -> tuple[Any, Estimator]:
        config = self.compose(overrides)
        with plain_errors():
            corpus, estimator = (
                cast(dict[str, Any], OmegaConf.to_container(config[group], resolve=True))
                for group in ("corpus", "estimator")
            )
        return build_corpus(corpus, config.alphabet.name), build("estimator", estimator)

    def as_yaml(self, overrides: Sequence[str]) -> str:
        config = self.compose(overrides)
        return OmegaConf.to_yaml(
            OmegaConf.masked_copy(config, [str(k) for k in config if k != "hydra"])
        )

    def catalogue(self) -> str:
        lines = (f"  {g}={', '.join(self.options(g))}" for g in (*GROUPS, "experiment"))
        wrapped = (textwrap.fill(line, 100, subsequent_indent=" " * 6) for line in lines)
        return "\n".join(["choices (--cfg shows the settings of each):", *wrapped, ""])
