"""One self-contained web page: tables and plots. It runs no script and fetches nothing."""

import base64
import io
from contextlib import suppress
from html import escape

from entrolab.errors import EntrolabError, printable
from entrolab.records.frame import to_frame
from entrolab.records.rows import Row
from entrolab.reports import PLOT_NAMES
from entrolab.reports.plots import draw, save
from entrolab.reports.table import TIGHTEST, Table

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>entrolab results</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: white;
       max-width: 90rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.5rem; overflow-wrap: anywhere; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; border-block: 2px solid; font-size: 14px;
        font-variant-numeric: tabular-nums; }
th { border-bottom: 1px solid; vertical-align: bottom; }
td { white-space: nowrap; }
th, td { padding: .2rem .55rem; text-align: left; }
.number { text-align: right; }
.tightest { background: #e6f2ff; font-weight: 600; }
ul { padding: 0; list-style: none; color: #555; font-size: 13px; }
img { zoom: 1.4; max-width: 100%; margin: 1rem 1rem 0 0; vertical-align: top; }
</style>
<h1>Entropy estimates</h1>
"""


def _text(text: str) -> str:
    return escape(printable(text))


def _table(table: Table) -> str:
    def line(tag: str, cells: tuple[str, ...]) -> str:
        kinds = (' class="number"' if column.is_number else "" for column in table.columns)
        inner = "".join(f"<{tag}{k}>{c}</{tag}>" for k, c in zip(kinds, cells, strict=True))
        return f"""<tr{' class="tightest"' if TIGHTEST in cells else ""}>{inner}</tr>\n"""

    header, *body = table.lines(_text, "<strong>{}</strong>")
    notes = "".join(f"<li>{_text(note)}</li>" for note in table.footnotes)
    lines = "".join(line("td", cells) for cells in body)
    return (
        f'<h2>{_text(table.title)}</h2>\n<div class="scroll"><table>\n'
        f"<thead>{line('th', header)}</thead>\n<tbody>{lines}</tbody>"
        f"</table></div>\n<ul>{notes}</ul>\n"
    )


def page(rows: list[Row], tables: list[Table], value: str) -> str:
    parts, results, pictures = [_HEAD, *map(_table, tables)], to_frame(rows), []
    for name in PLOT_NAMES:
        with suppress(EntrolabError):  # These rows have nothing for this plot.
            save(draw(results, name, value), picture := io.BytesIO(), "svg")
            source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
            pictures.append(f'<img alt="Plot: {name.replace("_", " ")}" src="{source}">\n')
    return "".join([*parts, "<h2>Plots</h2>\n" * bool(pictures), *pictures, "</html>\n"])
