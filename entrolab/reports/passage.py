"""A passage coloured by surprisal."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from entrolab.errors import EntrolabError
from entrolab.reports.escaping import plot_label

LINE_CELLS = 58
MOST_PANELS = 4
MOST_BYTES = 5000
DARKEST_BITS = 6

_COLOURS = LinearSegmentedColormap.from_list("surprisal", ["white", "#ffd98a", "#f0603c"])

Cell = tuple[str, float]  # A character, and its share of its span's bits.


def passage(*surprisals: pd.DataFrame, start: int = 0, length: int = 600) -> Figure:
    """The same bytes under each estimator, side by side, from frames of `entrolab.surprisal`.

    A span's bits are spread over its characters, so that all panels share one colour scale.
    """
    panels = []
    for frame in surprisals:
        names = list(frame.columns[: list(frame.columns).index("document")])
        for key, rows in frame.groupby(names, dropna=False, sort=False):
            labels = {name: v for name, v in zip(names, key, strict=True) if not pd.isna(v)}
            order = f", order {labels['order']:.0f}" if "order" in labels else ""
            title = str(labels.get("model") or f"{labels['estimator']}, {labels['unit']}{order}")
            varied = labels.keys() - {"estimator", "model", "unit", "order", "kind"}
            title += "".join(f", {name} {labels[name]}" for name in names if name in varied)
            shown = rows[(rows["end"] > start) & (rows["start"] < start + length)]
            panels.append((title, list(_cells(shown))))
    if not 0 < len(panels) <= MOST_PANELS or length > MOST_BYTES:
        raise EntrolabError(
            f"A passage shows 1 to {MOST_PANELS} estimates of {MOST_BYTES} bytes at most."
        )
    if not all(cells for _, cells in panels):
        raise EntrolabError(f"The text has no passage at offset {start}.")
    wrapped = [_wrapped(cells) for _, cells in panels]
    n_lines = max(map(len, wrapped))
    figure = Figure(figsize=(4.6 * len(panels) + 0.2, 1.2 + 0.19 * n_lines), layout="constrained")
    scale = ScalarMappable(Normalize(0, DARKEST_BITS), _COLOURS)
    every = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, cells), lines in zip(every, panels, wrapped, strict=True):
        mean = np.mean([bits for _, bits in cells])
        axes.set_title(plot_label(f"{title}: {mean:.2f} bits a character"), loc="left", fontsize=10)
        axes.set(xlim=(0, LINE_CELLS + 1), ylim=(n_lines, 0))
        _draw(axes, lines, scale)
    bar: dict[str, Any] = {"location": "bottom", "shrink": 0.4, "aspect": 40, "extend": "max"}
    figure.colorbar(scale, ax=list(every), label="Bits per character", **bar)
    return figure


def _cells(rows: pd.DataFrame) -> Iterator[Cell]:
    """Spans that split a character are joined. Gaps between words become free spaces."""
    held, bits, position = b"", 0.0, None
    for start, end, text, cost in rows[["start", "end", "text", "bits"]].itertuples(index=False):
        if position is not None and start > position:
            yield " ", 0.0
        raw = text.encode()
        if len(raw) != end - start:  # Part of a character was written as \xNN.
            raw = re.sub(rb"\\x([89a-f][0-9a-f])", lambda m: bytes.fromhex(m[1].decode()), raw)
        held, bits, position = held + raw, bits + cost, end
        decoded = held.decode(errors="replace")
        if decoded and not (decoded.endswith("\ufffd") and len(held) < 16):
            yield from ((char, bits / len(decoded)) for char in decoded)
            held, bits = b"", 0.0


def _width(char: str) -> int:
    return 2 if unicodedata.east_asian_width(char) in "WF" else 1


def _wrapped(cells: list[Cell]) -> list[list[Cell]]:
    lines: list[list[Cell]] = [[]]
    for cell in cells:
        lines[-1].append(cell)
        line = lines[-1]
        if [char for char, _ in line[-2:]] == ["\n", "\n"]:  # Only a paragraph's end breaks.
            lines.append([])
        elif sum(_width(char) for char, _ in line) >= LINE_CELLS:
            cut = max(
                (i + 1 for i, (char, _) in enumerate(line) if char.isspace()), default=len(line)
            )
            lines[-1:] = line[:cut], line[cut:]
    return lines


def _draw(axes: Axes, lines: list[list[Cell]], scale: ScalarMappable) -> None:
    axes.set_axis_off()
    style = {"family": "monospace", "size": 9, "ha": "center", "va": "baseline"}
    for y, line in enumerate(lines):
        x = 0
        for char, bits in line:
            colour = scale.to_rgba(np.array(bits))
            axes.add_patch(Rectangle((x, y + 0.05), _width(char), 0.9, color=colour, linewidth=0))
            shown = "↵" if char == "\n" else char if char.isprintable() or char.isspace() else "·"
            axes.text(x + _width(char) / 2, y + 0.72, plot_label(shown.strip()), style)
            x += _width(char)
