"""A study: a Hydra config with a list of jobs, and the report that follows them."""

from dataclasses import dataclass, field, fields
from typing import Any

import msgspec
from omegaconf import DictConfig, OmegaConf

from entrolab.errors import EntrolabError, require_choice
from entrolab.reports import PLOT_NAMES


class Plot(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    x: str | None = None
    value: str = "bits_per_char"


@dataclass(frozen=True)
class Study:
    """`common` and each of `jobs` is a list of settings, as typed after `entrolab -m`."""

    name: str
    jobs: list[list[str]] = field(default_factory=lambda: [[]])
    common: list[str] = field(default_factory=list)
    plots: list[str | Plot] = field(default_factory=list)
    published: bool = False
    value: str = "bits_per_char"
    """The table's leading measure."""

    @staticmethod
    def node_of(config: DictConfig) -> DictConfig | None:
        """Return the node with the jobs. Without `@package _global_` that is `experiment`."""
        return config.experiment if "experiment" in config else config if "jobs" in config else None

    @classmethod
    def of(cls, config: DictConfig) -> "Study | None":
        node = cls.node_of(config)
        values: Any = OmegaConf.to_container(config if node is None else node)
        chosen = config.hydra.runtime.choices.get("experiment") or config.hydra.job.config_name
        name = str(chosen).rpartition("/")[2].removesuffix(".yaml")
        if "experiment" in config and (others := [key for key in values if key not in STUDY_KEYS]):
            raise EntrolabError(
                f"The study {name} has the key {others[0]}. If that is a setting, begin the file "
                "with the line `# @package _global_`."
            )
        if not (given := {key: values[key] for key in STUDY_KEYS if values.get(key) is not None}):
            return None
        try:
            study = msgspec.convert({"name": name, **given}, cls)
        except msgspec.ValidationError as error:
            raise EntrolabError(
                f"The study {name} needs `jobs`, each a list such as [corpus=pydocs, "
                f"estimator=shannon]. `common` and `plots` are lists too. {error}."
            ) from None
        for plot in study.figures:
            require_choice(f"In the study {name}, plots", plot.name, PLOT_NAMES)
        return study

    @property
    def figures(self) -> list[Plot]:
        return [Plot(plot) if isinstance(plot, str) else plot for plot in self.plots]


STUDY_KEYS = [own.name for own in fields(Study) if own.name != "name"]
