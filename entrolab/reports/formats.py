"""The comparison table as text: for a terminal, Markdown, LaTeX, CSV or a web page."""

import io
from dataclasses import dataclass
from typing import TYPE_CHECKING

from entrolab.analysis.measures import MEASURES
from entrolab.errors import require_choice
from entrolab.records.frame import to_frame, typed_rows
from entrolab.records.rows import Row
from entrolab.reports import escaping
from entrolab.reports.pivot import Pivot
from entrolab.reports.published import published_rows
from entrolab.reports.table import TIGHTEST, Table, current, marks_of, tables
from entrolab.runtime.frames import write_sheet

if TYPE_CHECKING:
    import pandas as pd

FORMATS = ("terminal", "markdown", "latex", "csv", "html")
NUMBER_COLUMNS = ("perplexity", "bits_per_unit", "excess_bits_per_char", "seconds")
_INTERNAL = (
    "record",
    "job_key",
    "estimate_number",
    "setting_names",
    "label_names",
    "by_context",
    "blocks",
    "presentation",
)


@dataclass(frozen=True)
class View:
    """What a report shows. With an index or columns it is one table of `value`, pivoted."""

    value: str = "bits_per_char"
    index: str | None = None
    columns: str | None = None
    relative_to: str | None = None

    def pivot(self, rows: list[Row]) -> Pivot | None:
        if not (self.index or self.columns or self.relative_to):
            return None
        names_a_model = self.columns in ("model", "estimator")
        index = self.index or ("corpus" if names_a_model else "model")
        columns = self.columns or ("estimator" if index == "corpus" else "corpus")
        return Pivot.of(rows, index, columns, self.value, self.relative_to)

    def tables(self, rows: list[Row]) -> list[Table]:
        if pivot := self.pivot(rows):
            return [pivot.table()]
        require_choice(
            "value",
            self.value,
            {*MEASURES, *(name for row in rows for name in row.extra), *NUMBER_COLUMNS},
        )
        return tables(rows, self.value)


def report(
    results: "pd.DataFrame",
    format: str = "markdown",
    published: bool = False,
    *,
    value: str = "bits_per_char",
    index: str | None = None,
    columns: str | None = None,
    relative_to: str | None = None,
    superseded: bool = False,
) -> str:
    """Return the table of these results. With `published`, cited figures stand beside them.

    `index` and `columns` pivot it on any column, label or field of the documents. `relative_to`
    names the text by whose figure the others are divided.
    """
    rows = typed_rows(results) if superseded else current(typed_rows(results))
    view = View(value, index, columns, relative_to)
    return render(rows + published_rows(rows) if published else rows, format, view)


def render(rows: list[Row], format: str, view: View = View()) -> str:
    require_choice("format", format, FORMATS)
    if format == "csv":
        return _csv(rows, view)
    if format == "html":
        from entrolab.reports.page import page

        return page(rows, view.tables(rows), view.value)
    if format == "terminal":
        from entrolab.reports.terminal import plain_text

        return "\n".join(map(plain_text, view.tables(rows)))
    if format == "markdown":
        return "\n".join(map(_markdown, view.tables(rows)))
    return "\n".join(["% Needs \\usepackage{booktabs}", *map(_latex, view.tables(rows))])


def latex_document(tables: str) -> str:
    packages = "\\usepackage[margin=20mm]{geometry}\n\\usepackage{booktabs,graphicx}\n"
    return f"\\documentclass{{article}}\n{packages}\\begin{{document}}\n{tables}\\end{{document}}\n"


def _markdown(table: Table) -> str:
    header, *body = table.lines(escaping.markdown, "**{}**")
    rule = ["--:" if column.is_number else ":--" for column in table.columns]
    lines = [f"| {' | '.join(cells)} |" for cells in (header, rule, *body)]
    notes = [f"- {escaping.markdown(note)}" for note in table.footnotes]
    return (
        "\n".join([f"### {escaping.markdown(table.title)}", "", *lines, "", *notes]).rstrip() + "\n"
    )


def _latex(table: Table) -> str:
    """A table cannot break across pages, so a long one is continued in another."""
    rows_a_page = 36
    header, *body = (
        " & ".join(line) + r" \\" for line in table.lines(escaping.latex, r"\textbf{{{}}}")
    )
    alignment = "".join("r" if column.is_number else "l" for column in table.columns)
    lines = []
    for start in range(0, len(body), rows_a_page):
        notes = table.footnotes if start + rows_a_page >= len(body) else []
        lines += [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            f"\\caption{{{escaping.latex(table.title)}{' (continued)' if start else ''}}}",
            r"\providecommand{\resizebox}[3]{#3}% With graphicx, a wide table shrinks to fit.",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            f"\\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", header, r"\midrule", *body[start : start + rows_a_page], r"\bottomrule"),
            r"\end{tabular}}\par\smallskip",
            *(f"{escaping.latex(note)}\\par" for note in notes),
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _csv(rows: list[Row], view: View) -> str:
    """Return every column at full precision, and the table's mark as `tightest`."""
    import pandas as pd

    if pivot := view.pivot(rows):
        frame = pd.DataFrame(pivot.records())
    else:
        frame = to_frame(rows).drop(columns=list(_INTERNAL), errors="ignore")
        name = "tightest" if "tightest" not in frame else "report.tightest"
        frame[name] = [mark == TIGHTEST for mark in marks_of(rows)]
    write_sheet(frame, sheet := io.StringIO())
    return sheet.getvalue()
