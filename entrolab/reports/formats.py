"""The comparison table as text: for a terminal, Markdown, LaTeX, CSV or a web page."""

from typing import TYPE_CHECKING

from entrolab.errors import require_choice
from entrolab.records.frame import to_frame, typed_rows
from entrolab.records.rows import Row
from entrolab.reports import escaping
from entrolab.reports.published import published_rows
from entrolab.reports.table import TIGHTEST, Table, current, marks_of, tables

if TYPE_CHECKING:
    import pandas as pd

FORMATS = ("terminal", "markdown", "latex", "csv", "html")


def report(
    results: "pd.DataFrame",
    format: str = "markdown",
    published: bool = False,
    superseded: bool = False,
) -> str:
    """Return the table of these results. With `published`, cited figures stand beside them."""
    rows = typed_rows(results) if superseded else current(typed_rows(results))
    return render(rows + published_rows(rows) if published else rows, format)


def render(rows: list[Row], format: str) -> str:
    require_choice("format", format, FORMATS)
    if format == "csv":
        return _csv(rows)
    if format == "html":
        from entrolab.reports.page import page

        return page(rows)
    if format == "terminal":
        from entrolab.reports.terminal import plain_text

        return "\n".join(map(plain_text, tables(rows)))
    if format == "markdown":
        return "\n".join(map(_markdown, tables(rows)))
    return "\n".join(["% Needs \\usepackage{booktabs}", *map(_latex, tables(rows))])


def latex_document(tables: str) -> str:
    packages = "\\usepackage[margin=20mm]{geometry}\n\\usepackage{booktabs,graphicx}\n"
    return f"\\documentclass{{article}}\n{packages}\\begin{{document}}\n{tables}\\end{{document}}\n"


def _markdown(table: Table) -> str:
    header, *body = ([escaping.markdown(cell) for cell in line] for line in table.lines())
    rule = ["--:" if column.is_number else ":--" for column in table.columns]
    lines = [f"| {' | '.join(cells)} |" for cells in (header, rule, *body)]
    notes = [f"- {escaping.markdown(note)}" for note in table.notes]
    return (
        "\n".join([f"### {escaping.markdown(table.title)}", "", *lines, "", *notes]).rstrip() + "\n"
    )


def _latex(table: Table) -> str:
    """A table cannot break across pages, so a long one is continued in another."""
    rows_a_page = 36
    header, *body = (" & ".join(map(escaping.latex, line)) + r" \\" for line in table.lines())
    alignment = "".join("r" if column.is_number else "l" for column in table.columns)
    lines = []
    for start in range(0, len(body), rows_a_page):
        notes = table.notes if start + rows_a_page >= len(body) else []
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


def _csv(rows: list[Row]) -> str:
    """Return every column at full precision, and the table's mark as `tightest`."""
    internal = [
        "record",
        "job_key",
        "setting_names",
        "label_names",
        "by_context",
        "blocks",
        "presentation",
    ]
    frame = to_frame(rows).drop(columns=internal, errors="ignore")
    marks = [mark == TIGHTEST for mark in marks_of(rows)]
    frame.insert(frame.shape[1], "tightest", marks, allow_duplicates=True)
    for name in map(str, frame.select_dtypes("string").columns):
        frame[name] = frame[name].map(escaping.spreadsheet, na_action="ignore")
    return frame.rename(columns=escaping.spreadsheet).to_csv(index=False, lineterminator="\n")
