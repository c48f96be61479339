"""A figure the size of a paper's column or page: panels on shared axes, and one legend below."""

import math
import textwrap
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from entrolab.errors import EntrolabError, require_choice
from entrolab.records.rows import Row, grouped
from entrolab.reports.escaping import plot_label
from entrolab.reports.pivot import text_columns, text_labels
from entrolab.reports.settings import differing_settings, entry_labels, in_order
from entrolab.runtime.atomic import write_atomically

COLUMN_INCHES, PAGE_INCHES = 3.3, 6.8
FONT_POINTS, SMALL_POINTS = 8, 7
MOST_PANELS, MOST_PANELS_ACROSS = 32, 4
_CHAR_INCHES, _LINE_INCHES = 0.058, 0.145  # Of small text.
_MARKERS = "os^Dv<>PX*"
_DASHES = ("-", "--", "-.")


def save(figure: Figure, target: str | Path | BinaryIO, format: str | None = None) -> None:
    """Save it as PNG, PDF or SVG, by the file's suffix. The same figure gives the same bytes."""
    if isinstance(target, str | Path):
        format = Path(target).suffix.lower().lstrip(".")
        require_choice("A plot's suffix", format, ("png", "pdf", "svg"))
        with write_atomically(Path(target).expanduser()) as file:
            return save(figure, file, format)
    undated: Any = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(str(format))
    with (
        mpl.rc_context({"svg.hashsalt": "entrolab", "pdf.fonttype": 42}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(target, format=format, dpi=200, metadata=undated)


@dataclass(frozen=True)
class Series:
    """Rows that differ only along the x axis. It looks the same in every panel."""

    label: str
    rows: list[Row]
    style: dict[str, Any]


class Panels:
    """A panel for each text, or for each text and unit."""

    def __init__(
        self,
        rows: Sequence[Row],
        needs: str,
        varying: Collection[str] = (),
        is_drawn: Callable[[list[Row]], bool] = bool,
        by: Sequence[str] = (),
    ) -> None:
        """`varying` names the columns that change along a series, and `by` those with panels."""
        rows = in_order(rows, [name for name in differing_settings(rows) if name not in varying])
        of_text = [
            name for name in text_columns(rows) if name not in (*varying, "split", "text_sha256")
        ]
        titles = text_labels(rows, [*by] or of_text[:1], [*of_text, *by])
        named = ["estimator", "model"] if len({row.estimator for row in rows}) > 1 else ["model"]
        labels = entry_labels(
            rows, named, {*varying, *of_text, *by, "text_sha256", "train_sha256"} - {"split"}
        )
        found: dict[str, dict[str, list[Row]]] = {}
        if set(labels) == {"none"}:  # All that differs changes along the one line.
            labels = [row.estimator for row in rows]
        for row, title, label in zip(rows, titles, labels, strict=True):
            found.setdefault(title, {}).setdefault(label, []).append(row)
        found = {title: own for title, own in found.items() if any(map(is_drawn, own.values()))}
        if not found:
            raise EntrolabError(f"There is nothing to plot: it needs rows with {needs}.")
        if len(found) > MOST_PANELS:
            raise EntrolabError(f"That would be {len(found)} panels. Plot fewer texts at a time.")
        firsts = {label: same[0] for own in found.values() for label, same in own.items()}
        self.styles = _styles(firsts)
        self.series = {
            title: [Series(label, same, self.styles[label]) for label, same in own.items()]
            for title, own in found.items()
        }
        self.n_across = min(
            MOST_PANELS_ACROSS, math.ceil(math.sqrt(len(found))) + (len(found) == 3)
        )
        self.n_down = math.ceil(len(found) / self.n_across)
        self.width = COLUMN_INCHES if len(found) == 1 else PAGE_INCHES
        self.n_tick_chars = 0  # Of long labels on the y axis, which narrow the panels.
        self.figure = Figure(figsize=(self.width, 1), layout="constrained")
        self.keys = {label: Line2D([], [], **style) for label, style in self.styles.items()}

    def __iter__(self) -> Iterator[tuple[Axes, list[Series]]]:
        grid = self.figure.subplots(
            self.n_down, self.n_across, sharex=True, sharey=True, squeeze=False
        )
        for number, axes in enumerate(grid.flat[len(self.series) :], len(self.series)):
            axes.remove()
            grid.flat[number - self.n_across].tick_params(labelbottom=True)
        for axes, (title, series) in zip(grid.flat, self.series.items(), strict=False):
            inches = (self.width - max(0.5, 0.2 + self.n_tick_chars * _CHAR_INCHES)) / self.n_across
            n_chars = int(0.85 * inches / _CHAR_INCHES)
            axes.set_title(wrapped(title, n_chars), loc="left", fontsize=FONT_POINTS)
            axes.spines[["top", "right"]].set_visible(False)
            axes.tick_params(which="both", labelsize=SMALL_POINTS)
            axes.grid(alpha=0.25)
            yield axes, series

    def finished(self, x_label: str, y_label: str, panel_inches: float | None = None) -> Figure:
        """Return the figure with its axes named, and made tall enough for its legend."""
        every = self.figure.axes
        for axes in every[-self.n_across :]:
            axes.set_xlabel(
                wrapped(x_label, int(0.8 * self.width / self.n_across / _CHAR_INCHES)),
                fontsize=FONT_POINTS,
            )
        if len(every) > self.n_across:
            self.figure.supylabel(plot_label(y_label), fontsize=FONT_POINTS)
        else:
            every[0].set_ylabel(plot_label(y_label), fontsize=FONT_POINTS)
        height = 0.5 + self.n_down * (panel_inches or max(1.25, 1.9 - 0.2 * (self.n_across - 1)))
        if self.keys:
            # A legend leaves out a label that starts with an underscore.
            labels = [
                f" {wrapped(label, int((self.width - 0.6) / _CHAR_INCHES))}" for label in self.keys
            ]
            longest = max(len(line) for label in labels for line in label.split("\n"))
            n_columns = max(1, int(self.width / (0.35 + longest * _CHAR_INCHES)))
            options: Any = {"frameon": False, "columnspacing": 1, "handletextpad": 0.1}
            self.figure.legend(
                self.keys.values(),
                labels,
                loc="outside lower center",
                ncols=n_columns,
                fontsize=SMALL_POINTS,
                **options,
            )
            n_lines = sum(label.count("\n") + 1 for label in labels)
            height += 0.1 + _LINE_INCHES * math.ceil(n_lines / n_columns)
        self.figure.set_size_inches(self.width, height)
        return self.figure


def wrapped(text: str, n_chars: int) -> str:
    return "\n".join(map(plot_label, textwrap.wrap(text, n_chars, max_lines=3, placeholder="…")))


def _styles(firsts: dict[str, Row]) -> dict[str, dict[str, Any]]:
    """Return a colour for each model or estimator, and a marker and dashes for each variant."""
    colours: dict[object, list[str]] = {}
    is_one_family = len(grouped(firsts.values(), ["estimator", "model"])) == 1
    for label, row in firsts.items():
        colours.setdefault(label if is_one_family else row.model or row.estimator, []).append(label)
    return {
        label: {
            "color": f"C{number % 10}",
            "marker": _MARKERS[(variant + number // 10) % len(_MARKERS)],
            "linestyle": _DASHES[variant % len(_DASHES)],
            "markersize": 3,
            "linewidth": 1,
        }
        for number, labels in enumerate(colours.values())
        for variant, label in enumerate(labels)
    }
