"""Make the comparison table, or a plot, from a folder of records."""

import argparse
import sys
from pathlib import Path

from entrolab.analysis.groups import rows_by_field
from entrolab.errors import EntrolabError
from entrolab.records.frame import to_frame
from entrolab.records.rows import rows_of
from entrolab.records.store import Store
from entrolab.reports import PLOT_NAMES
from entrolab.reports.formats import FORMATS, View, latex_document, render
from entrolab.reports.published import published_rows
from entrolab.reports.table import current
from entrolab.reports.terminal import print_tables
from entrolab.runtime.atomic import write_atomically

from ..messages import say

_BY_SUFFIX = {".md": "markdown", ".tex": "latex", ".csv": "csv", ".html": "html"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default="results/runs", metavar="DIR")
    parser.add_argument("-f", "--format", choices=FORMATS, help="default: by the output's suffix")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="default: standard output"
    )
    parser.add_argument("--published", action="store_true", help="add figures from the literature")
    parser.add_argument("--superseded", action="store_true", help="add rows of files since changed")
    parser.add_argument("--standalone", action="store_true", help="make LaTeX a whole document")
    parser.add_argument("--plot", choices=PLOT_NAMES, help="save this as PNG, PDF or SVG instead")
    parser.add_argument("--x", metavar="COLUMN", help="what --plot lines draws against")
    parser.add_argument(
        "--value", default="bits_per_char", metavar="COLUMN", help="as bits_per_byte"
    )
    parser.add_argument(
        "--index", metavar="NAME", help="pivot: a column, label or field for the rows"
    )
    parser.add_argument("--columns", metavar="NAME", help="the same, for the columns")
    parser.add_argument("--relative-to", metavar="TEXT", help="divide by the figure of this one")
    parser.add_argument(
        "--by", metavar="FIELD", help="a row for each value of the documents' field"
    )


def run(options: argparse.Namespace) -> None:
    rows = rows_of(Store.at(options.folder).load())
    rows = rows if options.superseded else current(rows)
    if not rows:
        raise EntrolabError(f"There are no records in {options.folder}.")
    rows = rows_by_field(rows, options.by) if options.by else rows
    output: Path | None = options.output and options.output.expanduser()
    if options.plot:
        from entrolab.reports.plots import draw, save

        figure = draw(to_frame(rows), options.plot, options.value, options.x)
        save(figure, output := output or Path(f"{options.plot}.png"))
        say(f"Saved {output}")
        return
    if output and output.suffix.lower() in (".png", ".pdf", ".svg"):
        raise EntrolabError(f"{output} would be a picture. Say which, with --plot.")
    if options.published:
        rows += published_rows(rows)
    view = View(options.value, options.index, options.columns, options.relative_to)
    format = options.format or _BY_SUFFIX.get(output.suffix.lower() if output else "", "terminal")
    if format == "terminal" and output is None:
        print_tables(view.tables(rows))
        return
    text = render(rows, format, view)
    if options.standalone and format == "latex":
        text = latex_document(text)
    if output is None:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
        return
    with write_atomically(output) as file:
        file.write(text.encode())
    say(f"Saved {output}")
