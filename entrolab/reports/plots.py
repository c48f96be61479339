"""Plots of results. Each takes the results DataFrame and returns a matplotlib Figure.

`value` is the measure on the y axis, such as `bits_per_byte`.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from entrolab.analysis.measures import RATES, figure_of, name_of
from entrolab.errors import EntrolabError, require_choice
from entrolab.estimator import BOUNDS
from entrolab.records.frame import typed_rows
from entrolab.records.rows import Row, grouped
from entrolab.reports import PLOT_NAMES
from entrolab.reports.panels import SMALL_POINTS, Panels, Series, save, wrapped
from entrolab.reports.passage import passage
from entrolab.reports.pivot import with_columns
from entrolab.reports.table import current, is_overlapping

__all__ = [
    "bounds",
    "calibration",
    "context_length",
    "draw",
    "lines",
    "one_pass",
    "orders",
    "passage",
    "save",
    "training_size",
]

FEWEST_WINDOWS = 10  # A position that fewer reach shows those passages, not the context.
MOST_BOUNDS, LABEL_CHARS = 30, 28
CODE_LENGTHS = (*BOUNDS, "cross_validated", "pretrained")
DEFAULT = "bits_per_char"

_PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")
_SHORT = EngFormatter(sep="")


def draw(results: pd.DataFrame, name: str, value: str = DEFAULT, x: str | None = None) -> Figure:
    require_choice("plot", name, PLOT_NAMES)
    if name != "lines":
        return globals()[name](results, value)
    if x is None:
        raise EntrolabError(
            "The plot lines needs a column or label to draw against, as in --x step."
        )
    return lines(results, x, value)


def lines(results: pd.DataFrame, x: str, value: str = DEFAULT) -> Figure:
    """Draw any numeric column against any column, label or field, such as a checkpoint's step."""
    rows, [x] = with_columns(current(typed_rows(results)), [x])
    rows = [row for row in rows if figure_of(row, value) and row.get(x) is not None]
    # What has one value at each x, such as a checkpoint's path, changes along the line.
    names = {"model", "order", "text_sha256", *(name for row in rows for name in row.extra)}
    varying = {x, *(name for name in names if _follows(rows, name, x))}
    panels = Panels(rows, f"{value} and {x}", varying)
    is_number = all(isinstance(row.get(x), int | float) for row in rows)
    places = {level: i for i, level in enumerate(dict.fromkeys(row.get(x) for row in rows))}
    for axes, series in panels:
        _curves(
            panels, axes, series, value, lambda row: row.get(x) if is_number else places[row.get(x)]
        )
        if not is_number:
            labels = [wrapped(str(level), 20) for level in places]
            axes.set_xticks(range(len(places)), labels, rotation=45, ha="right")
        elif min(places) > 0 and max(places) > 50 * min(places):
            _log_axis(axes)
        else:
            axes.xaxis.set_major_locator(
                MaxNLocator(4, integer=all(type(p) is int for p in places))
            )
            axes.xaxis.set_major_formatter(_SHORT if max(places) >= 1e4 else _PLAIN)
    return panels.finished(_axis_name(x), _axis_name(value))


def _follows(rows: Sequence[Row], name: str, x: str) -> bool:
    """Tell whether no value of the column occurs at two values of x, as that of a setting would."""
    having = [row for row in rows if row.get(name) is not None]
    by_value = grouped(having, [name]).values()
    return len(by_value) > 1 and all(len(grouped(same, [x])) == 1 for same in by_value)


def orders(results: pd.DataFrame, value: str = DEFAULT) -> Figure:
    """Draw F_N and cross-entropy against N, with a panel for each unit."""
    rows = [row for row in _measured(results, value, "order") if row.kind != "extrapolated"]
    by = ["corpus", "unit"] if len({row.unit for row in rows}) > 1 else []
    panels = Panels(rows, "several orders", ["order"], _has_points("order"), by)
    for axes, series in panels:
        _curves(panels, axes, series, value, lambda row: row.get("order"))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return panels.finished("N", _axis_name(value))


def context_length(results: pd.DataFrame, value: str = DEFAULT) -> Figure:
    """Draw each row against the mean context, in characters, that its model had."""
    rows = [row for row in _measured(results, value, "context_units") if row.kind != "emulated"]
    varying = {"order", *(name for row in rows for name in row.declared.context_settings)}
    panels = Panels(rows, "several context lengths", varying, _has_points("context_units"))
    for axes, series in panels:
        _curves(
            panels,
            axes,
            series,
            value,
            lambda row: row.get("context_units") * _per_unit(row, "n_chars"),
        )
    _context_axis(panels)
    return panels.finished("Context (characters)", _axis_name(value))


def one_pass(results: pd.DataFrame, value: str = DEFAULT) -> Figure:
    """Draw a transformer's bits by position in the window. Disjoint ones give the whole curve."""
    require_choice("value", value, RATES)
    curves = {}
    for row in (rows := _measured(results, value, "by_context")):
        bins = np.array(msgspec.json.decode(row.get("by_context")))
        n_positions = np.maximum(1, bins[:, 1] / np.maximum(1, bins[:, 0]) * math.log(2) / 2)
        curves[id(row)] = bins[bins[:, 0] >= FEWEST_WINDOWS * n_positions].T
    rows = [row for row in rows if curves[id(row)].shape[1] > 1]
    panels = Panels(rows, "enough tokens at several positions in a window")
    for axes, series in panels:
        for label, [row, *_], style in ((s.label, s.rows, s.style) for s in series):
            n_tokens, context, bits = curves[id(row)]
            rate = bits / n_tokens / _per_unit(row, RATES[value])
            axes.plot(context / n_tokens, rate, label=label, **style)
    _context_axis(panels)
    return panels.finished("Context (tokens)", _axis_name(value))


def training_size(results: pd.DataFrame, value: str = DEFAULT) -> Figure:
    """Draw bits on a fixed test text against the size of the training text, with any saved fit."""
    rows = [row for row in _measured(results, value, "n_train_bytes") if row.kind in CODE_LENGTHS]
    varying = {"train_fraction", "sample_size", "corpus.length"}
    if len(grouped(rows, ["train_fraction"])) == 1:
        varying.add("corpus.train")
    panels = Panels(
        rows, "several values of corpus.train_fraction", varying, _has_points("n_train_bytes")
    )
    fits = [row for row in _measured(results, value, "fitted_to") if row.kind == "extrapolated"]
    for axes, series in panels:
        _curves(panels, axes, series, value, lambda row: row.get("n_train_bytes"))
        for own in series:
            curve = {f"{row.signature} {row.order}" for row in own.rows}
            for fit in fits if value in RATES else ():
                if fit.get("fitted_to") in curve and fit.get("against") == "training_size":
                    _draw_fit(panels, axes, own, fit, value)
        _log_axis(axes)
    return panels.finished("Training text (bytes)", _axis_name(value))


def _draw_fit(panels: Panels, axes: Axes, series: Series, fit: Row, value: str) -> None:
    sizes = [row.get("n_train_bytes") for row in series.rows]
    x = np.geomspace(min(sizes), 10 * max(sizes))
    term, limit = fit.get("scale") * x ** (fit.get("beta") - 1), fit.get("bits_per_char")
    is_power = fit.get("form") == "power"
    y = (limit + term if is_power else limit * np.exp(term)) * fit.get(value) / limit
    style: Any = {"linestyle": (0, (4, 2)) if is_power else (0, (1, 1)), "linewidth": 0.8}
    label = f"{fit.get('form')} fit and its limit"
    axes.plot(x, y, color=series.style["color"], label=label, **style)
    axes.axhline(fit.get(value), color=series.style["color"], alpha=0.6, **style)
    panels.keys[label] = Line2D([], [], color="grey", **style)


def calibration(results: pd.DataFrame, value: str = DEFAULT) -> Figure:
    """Draw each estimator's error on a source whose entropy rate is known, by the sample's size."""
    rows = _measured(results, DEFAULT, "entropy_rate")
    highest_orders = [same[-1] for same in grouped(rows, ["signature"]).values()]
    panels = Panels(highest_orders, "corpus=markov or corpus=die", ["sample_size", "corpus.length"])
    for axes, series in panels:
        axes.set_yscale("symlog", linthresh=0.01)
        axes.axhline(0, color="black", linewidth=0.8)
        _curves(panels, axes, series, "excess_bits_per_char", lambda row: row.get("sample_size"))
        _log_axis(axes)
        axes.yaxis.set_major_formatter(_PLAIN)
    return panels.finished("Sample size", "Error in bits per character", 2.4)


def bounds(results: pd.DataFrame, value: str = DEFAULT) -> Figure:
    """Draw the lowest code lengths on each text with their intervals. Only bounds are filled."""
    rows = [row for row in _measured(results, value) if row.kind in CODE_LENGTHS]
    by = ["corpus", "split"] if len({row.split for row in rows}) > 1 else []
    panels = Panels(rows, "a code length", by=by)
    every = [series for own in panels.series.values() for series in own]
    by_label = {
        label: [s.rows[0].get(value) for s in every if s.label == label] for label in panels.styles
    }
    labels = sorted(by_label, key=lambda label: float(np.mean(by_label[label])))[:MOST_BOUNDS]
    panels.keys, panels.n_tick_chars = {}, min(LABEL_CHARS, max(map(len, labels)))
    for axes, series in panels:
        for own in (own for own in series if own.label in labels):
            row, y, colour = own.rows[0], labels.index(own.label), own.style["color"]
            if (figure := figure_of(row, value)) and figure.interval:
                axes.plot(figure.interval, [y, y], color=colour, linewidth=1)
            is_bound = row.kind in BOUNDS and not is_overlapping(row)
            axes.plot(
                row.get(value),
                y,
                "o",
                ms=4,
                color=colour,
                mfc=colour if is_bound else "white",
                label=own.label,
            )
            if not is_bound:
                panels.keys["not a proven bound"] = Line2D(
                    [], [], ls="", marker="o", ms=4, color="grey", mfc="white"
                )
        axes.set_yticks(
            range(len(labels)),
            [wrapped(label, LABEL_CHARS) for label in labels],
            fontsize=SMALL_POINTS,
        )
        axes.set_ylim(len(labels) - 0.4, -0.6)
        axes.xaxis.set_major_locator(MaxNLocator(4))
    n_lines = max(wrapped(label, LABEL_CHARS).count("\n") + 1 for label in labels)
    return panels.finished(_axis_name(value), "", 0.35 + len(labels) * (0.04 + 0.11 * n_lines))


def _measured(results: pd.DataFrame, *needed: str) -> list[Row]:
    rows = (row for row in current(typed_rows(results)) if row.kind != "published")
    return [row for row in rows if figure_of(row, needed[0]) and None not in map(row.get, needed)]


def _has_points(column: str) -> Callable[[list[Row]], bool]:
    return lambda rows: len(grouped(rows, [column])) > 1


def _per_unit(row: Row, size: str) -> float:
    return row.get(size) / row.get("n_units")


def _axis_name(value: str) -> str:
    return name_of(value).capitalize().replace("Kl ", "KL ").replace(" mb", " size (MB)")


def _curves(
    panels: Panels, axes: Axes, series: Sequence[Series], value: str, x_of: Callable[[Row], float]
) -> None:
    """Draw each series with its band of intervals, and the undersampled part of it dotted."""
    for own in series:
        rows = sorted(own.rows, key=x_of)
        figures = [figure for row in rows if (figure := figure_of(row, value))]
        x, y = np.array([x_of(row) for row in rows]), np.array([figure.value for figure in figures])
        low, high = np.array([figure.interval or (None, None) for figure in figures], float).T
        is_thin, colour = np.array([bool(row.undersampled) for row in rows]), own.style["color"]
        axes.plot(x[~is_thin], y[~is_thin], label=own.label, **own.style)
        if len(rows) == 1:
            axes.vlines(x, low, high, color=colour, alpha=0.4)
        axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        if is_thin.any():
            hollow: Any = own.style | {"linestyle": ":", "markerfacecolor": "white"}
            is_near = np.convolve(is_thin, [1, 1, 1])[1:-1] > 0
            axes.plot(x, np.where(is_near, y, np.nan), markevery=is_thin.tolist(), **hollow)
            panels.keys["undersampled"] = Line2D(
                [], [], **hollow | {"color": "grey", "marker": "o"}
            )


def _log_axis(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(numticks=5))
    is_small = axes.get_xlim()[0] < 1
    axes.xaxis.set(major_formatter=_PLAIN if is_small else _SHORT, minor_formatter=NullFormatter())


def _context_axis(panels: Panels) -> None:
    axes = panels.figure.axes[0]  # The others share it.
    axes.set_xscale("symlog", linthresh=1, linscale=0.5)
    axes.xaxis.set_major_formatter(_SHORT)
    axes.set_xlim(-0.3, 1.4 * max(own.dataLim.x1 for own in panels.figure.axes))
