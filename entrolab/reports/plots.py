"""Plots of results. Each takes the results DataFrame and returns a matplotlib Figure."""

import math
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib as mpl
import msgspec
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from entrolab.errors import EntrolabError, require_choice
from entrolab.estimator import BOUNDS
from entrolab.records.frame import typed_rows
from entrolab.records.rows import Row, grouped
from entrolab.reports import PLOT_NAMES
from entrolab.reports.escaping import plot_label
from entrolab.reports.passage import passage
from entrolab.reports.settings import differing_settings, in_order, shown
from entrolab.reports.table import current
from entrolab.runtime.atomic import write_atomically

__all__ = [
    "PLOTS",
    "bounds",
    "calibration",
    "context_length",
    "one_pass",
    "orders",
    "passage",
    "save",
    "training_size",
]

FEWEST_WINDOWS = 10  # A position that fewer reach shows those passages, not the context.
MOST_PANELS = 24
MOST_BOUNDS = 40

_PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")


def save(figure: Figure, target: str | Path | BinaryIO, format: str | None = None) -> None:
    """As PNG, PDF or SVG, by the file's suffix. The same figure gives the same bytes."""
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
        figure.savefig(target, format=format, dpi=150, metadata=undated)


def orders(results: pd.DataFrame) -> Figure:
    """F_N and held-out cross-entropy against N, a panel for each unit."""
    rows = _measured(results, "order")
    figure, panels = _panels(rows, "an order", by_unit=True)
    for axes, same in panels:
        _curves(axes, same, lambda row: row.get("order"), varying=["order"])
        axes.set_xlabel("N")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def context_length(results: pd.DataFrame) -> Figure:
    """Each row against the mean context, in characters, that its model had."""
    rows = [row for row in _measured(results, "context_units") if row.get("kind") != "emulated"]
    figure, panels = _panels(rows, "a context length")
    for axes, same in panels:
        varying = ["order", *(name for row in same for name in row.declared.context_settings)]
        _curves(axes, same, lambda row: row.get("context_units") * _chars_per_unit(row), varying)
        _context_axis(axes, "Context (characters)")
    return figure


def one_pass(results: pd.DataFrame) -> Figure:
    """A transformer's bits by position in the window. Disjoint windows give the whole curve."""
    curves = {}
    rows = _measured(results, "by_context")
    for row in rows:
        bins = np.array(msgspec.json.decode(row.get("by_context")))
        n_positions = np.maximum(1, bins[:, 1] / np.maximum(1, bins[:, 0]) * math.log(2) / 2)
        curves[id(row)] = bins[bins[:, 0] >= FEWEST_WINDOWS * n_positions].T
    rows = [row for row in rows if curves[id(row)].shape[1] > 1]
    figure, panels = _panels(rows, "enough tokens at several positions in a window")
    for axes, same in panels:
        for label, [row, *_] in _labelled(same, varying=[]):
            n_tokens, context, bits = curves[id(row)]
            rate = bits / n_tokens / _chars_per_unit(row)
            axes.plot(context / n_tokens, rate, "o-", markersize=3, label=label)
        _context_axis(axes, "Context (tokens)")
        _finish(axes)
    return figure


def training_size(results: pd.DataFrame) -> Figure:
    """Bits on a fixed test text against the size of the training text."""
    rows = [row for row in _measured(results, "n_train_bytes") if row.get("kind") in BOUNDS]
    is_varied = len({row.get("n_train_bytes") for row in rows}) > 1
    figure, panels = _panels(rows if is_varied else [], "several values of corpus.train_fraction")
    for axes, same in panels:
        _curves(axes, same, lambda row: row.get("n_train_bytes") / 1e6, varying=["train_fraction"])
        axes.set(xscale="log", xlabel="Training text (MB)")
        axes.xaxis.set(major_formatter=_PLAIN, minor_formatter=NullFormatter())
    return figure


def calibration(results: pd.DataFrame) -> Figure:
    """Each estimator's error on a source whose entropy rate is known, against the sample's size."""
    rows = _measured(results, "entropy_rate")
    # Of a job's orders, only the highest.
    rows = [same[-1] for same in grouped(rows, ["signature"]).values()]
    figure, panels = _panels(rows, "corpus=markov or corpus=die")
    for axes, same in panels:
        axes.axhline(0, color="black", linewidth=0.8)
        axes.set_prop_cycle(cycler(marker=list("os^")) * mpl.rcParams["axes.prop_cycle"])
        for label, curve in _labelled(same, varying=["sample_size", "corpus.length"]):
            points = sorted(
                (row.get("sample_size"), row.get("excess_bits_per_char")) for row in curve
            )
            axes.plot(*zip(*points, strict=True), markersize=4, linewidth=1, label=label)
        axes.set(xscale="log", xlabel="Sample size", ylabel="Error in bits per character")
        axes.set_yscale("symlog", linthresh=0.01)
        axes.yaxis.set_major_formatter(_PLAIN)
        axes.legend(frameon=False, fontsize=7, loc="upper left", bbox_to_anchor=(1, 1))
    figure.set_size_inches(11, 5 * len(panels))
    return figure


def bounds(results: pd.DataFrame) -> Figure:
    """The lowest bounds on each text with their 95% intervals. Pretrained ones are hollow."""
    rows = [
        row
        for row in _measured(results)
        if row.get("kind") in (*BOUNDS, "cross_validated", "pretrained")
    ]
    figure, panels = _panels(rows, "a bound", by_split=True)
    most = 0
    for axes, same in panels:
        listed = [(label, found[0]) for label, found in _labelled(same, varying=[])]
        listed = sorted(listed, key=lambda pair: pair[1].get("bits_per_char"))[:MOST_BOUNDS]
        for y, (_, row) in enumerate(listed):
            is_clean = row.get("kind") in BOUNDS
            colour = "C0" if is_clean else "C1"
            if row.get("ci_low") is not None:
                axes.plot([row.get("ci_low"), row.get("ci_high")], [y, y], color=colour)
            axes.plot(
                row.get("bits_per_char"), y, "o", color=colour, mfc=colour if is_clean else "white"
            )
        axes.set_yticks(range(len(listed)), [label for label, _ in listed], fontsize=8)
        axes.set(xlabel="Bits per character, with 95% interval", ylim=(len(listed) - 0.4, -0.6))
        most = max(most, len(listed))
    figure.set_size_inches(8, len(panels) * (1.2 + 0.24 * most))
    return figure


PLOTS: dict[str, Callable[[pd.DataFrame], Figure]] = {name: globals()[name] for name in PLOT_NAMES}


def _measured(results: pd.DataFrame, *needed: str) -> list[Row]:
    needed = ("bits", "bits_per_char", *needed)
    return [
        row
        for row in current(typed_rows(results))
        if all(row.get(name) is not None for name in needed)
    ]


def _chars_per_unit(row: Row) -> float:
    return row.get("n_chars") / row.get("n_units")


def _panels(
    rows: list[Row], needs: str, by_unit: bool = False, by_split: bool = False
) -> tuple[Figure, list[tuple[Axes, list[Row]]]]:
    if not rows:
        raise EntrolabError(f"There is nothing to plot: it needs rows with {needs}.")
    groups = grouped(rows, ["corpus", "alphabet", *["unit"] * by_unit, *["split"] * by_split])
    if len(groups) > MOST_PANELS:
        raise EntrolabError(f"That would be {len(groups)} panels. Plot fewer corpora at a time.")
    figure = Figure(figsize=(7, 4 * len(groups)), layout="constrained")
    panels = list(
        zip(figure.subplots(len(groups), squeeze=False)[:, 0], groups.values(), strict=True)
    )
    for (axes, _), (corpus, alphabet, *more) in zip(panels, groups, strict=True):
        axes.set_title(plot_label(", ".join([corpus, f"alphabet {alphabet}", *more])), loc="left")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    return figure, panels


def _labelled(rows: list[Row], varying: list[str]) -> Iterator[tuple[str, list[Row]]]:
    """Rows that differ in nothing but `varying`, under a label that tells them from the rest."""
    settings = [name for name in ("order", *differing_settings(rows)) if name not in varying]
    rows = in_order(rows, settings)
    for key, same in grouped(
        rows, ["estimator", "model", "unit", "kind", "split", *settings]
    ).items():
        estimator, model, unit, kind, split, *values = key
        parts = [f"{estimator}, {model or unit}"]
        parts += [
            f"{n} {shown(n, v)}" for n, v in zip(settings, values, strict=True) if v is not None
        ]
        # A legend leaves out a label that starts with an underscore.
        yield plot_label(f" {', '.join(parts)} ({kind}, {split})"), same


def _curves(axes: Axes, rows: list[Row], x_of: Callable[[Row], float], varying: list[str]) -> None:
    for label, same in _labelled(rows, varying):
        same.sort(key=x_of)
        x = np.array([x_of(row) for row in same])
        y, low, high = (
            np.array([row.get(name) for row in same], float)
            for name in ("bits_per_char", "ci_low", "ci_high")
        )
        thin = np.array([bool(row.get("undersampled")) for row in same])
        colour = axes.plot(x[~thin], y[~thin], "o-", markersize=4, label=label)[0].get_color()
        axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        if thin.any():
            tail = thin | np.append(thin[1:], False)
            axes.plot(x[tail], y[tail], ":", color=colour)
            axes.plot(x[thin], y[thin], "o", markersize=4, color=colour, mfc="white")
    if any(row.get("undersampled") for row in rows):
        axes.plot([], [], "o:", ms=4, color="grey", mfc="white", label=" undersampled, so too low")
    _finish(axes)


def _context_axis(axes: Axes, label: str) -> None:
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.xaxis.set_major_formatter(_PLAIN)
    axes.set(xlabel=label, xlim=(-0.2, None))


def _finish(axes: Axes) -> None:
    axes.set(ylabel="Bits per character", ylim=(0, None))
    axes.legend(frameon=False, fontsize=8)
