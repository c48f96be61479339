"""One self-contained web page: tables and plots. It runs no script and fetches nothing."""

import base64
import io
from contextlib import suppress
from html import escape

from entrolab.errors import EntrolabError, printable
from entrolab.records.frame import to_frame
from entrolab.records.rows import Row, grouped
from entrolab.reports.plots import PLOTS, save
from entrolab.reports.table import TIGHTEST, Table, tables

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
th { border-bottom: 1px solid; }
th, td { padding: .2rem .55rem; text-align: left; white-space: nowrap; }
.number { text-align: right; }
.tightest { background: #e6f2ff; font-weight: 600; }
ul { padding: 0; list-style: none; color: #555; font-size: 13px; }
img { width: 36rem; max-width: 100%; margin: 1rem 1rem 0 0; vertical-align: top; }
</style>
<h1>Entropy estimates</h1>
"""


def _text(text: str) -> str:
    return escape(printable(text))


def _table(table: Table) -> str:
    def line(tag: str, cells: tuple[str, ...]) -> str:
        kinds = (' class="number"' if column.is_number else "" for column in table.columns)
        inner = "".join(f"<{tag}{k}>{_text(c)}</{tag}>" for k, c in zip(kinds, cells, strict=True))
        return f"""<tr{' class="tightest"' if TIGHTEST in cells else ""}>{inner}</tr>\n"""

    header, *body = table.lines()
    notes = "".join(f"<li>{_text(note)}</li>" for note in table.notes)
    lines = "".join(line("td", cells) for cells in body)
    return (
        f'<h2>{_text(table.title)}</h2>\n<div class="scroll"><table>\n'
        f"<thead>{line('th', header)}</thead>\n<tbody>{lines}</tbody>"
        f"</table></div>\n<ul>{notes}</ul>\n"
    )


def page(rows: list[Row]) -> str:
    parts = [_HEAD]
    for same in grouped(rows, ("corpus", "alphabet")).values():
        parts += map(_table, tables(same))
        results = to_frame(same)
        for name, plot in PLOTS.items():
            with suppress(EntrolabError):  # These rows have nothing for this plot.
                save(plot(results), picture := io.BytesIO(), "svg")
                encoded = base64.b64encode(picture.getvalue()).decode()
                source = f"data:image/svg+xml;base64,{encoded}"
                parts.append(f'<img alt="Plot: {name.replace("_", " ")}" src="{source}">\n')
    return "".join(parts) + "</html>\n"
