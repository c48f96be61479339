"""Tables for a terminal."""

from dataclasses import replace

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from entrolab.errors import printable
from entrolab.reports.settings import short_names
from entrolab.reports.table import BOLD, INTERVAL, SCORED, Column, Table


def _width(columns: list[Column]) -> int:
    return sum(max(map(cell_len, [c.header, *c.cells])) + 2 + 2 * bool(c.bold) for c in columns) - 2


def _fitted(table: Table, width: int) -> Table:
    """Give up the least useful things first. A number is never cut."""
    columns, notes = table.columns, table.notes
    if _width(columns) > width:
        columns = [_short_models(c) if c.header == "model" else c for c in columns]
    for column in reversed(table.columns):
        if column.header == INTERVAL and _width(columns) > width:
            columns, notes = _merged_settings(columns, notes)
            if _width(columns) > width:
                columns, notes = _sizes_as_note(columns, notes)
        if column.is_optional and _width(columns) > width:
            columns = [kept for kept in columns if kept is not column]
    return Table(table.title, columns, notes)


def _sizes_as_note(columns: list[Column], notes: list[str]) -> tuple[list[Column], list[str]]:
    cells = {column.header: column.cells for column in columns}
    pairs = zip(cells.get("split", []), cells.get(SCORED, []), strict=False)
    if not (sizes := dict.fromkeys(f"{split} {size}" for split, size in pairs if size)):
        return columns, notes
    return [c for c in columns if c.header != SCORED], [f"scored: {', '.join(sizes)}", *notes]


def _merged_settings(columns: list[Column], notes: list[str]) -> tuple[list[Column], list[str]]:
    """Each family fills other columns of these, so together they take much less room."""
    settings = [column for column in columns if column.is_setting]
    if len(settings) < 2:
        return columns, notes
    cells = [" ".join(filter(None, row)) for row in zip(*(c.cells for c in settings), strict=True)]
    first = columns.index(settings[0])
    merged = [*columns[:first], Column("settings", cells), *columns[first + len(settings) :]]
    return merged, [f"settings: {', '.join(c.header for c in settings)}", *notes]


def _short_models(column: Column) -> Column:
    short = short_names(column.cells)
    return replace(column, cells=[short[cell] for cell in column.cells])


def _lines(columns: list[Column]) -> list[str]:
    padded = []
    for column in columns:
        marks = (" *" if i in column.bold else "  " for i in range(-1, len(column.cells)))
        cells = [
            printable(cell) + next(marks) * bool(column.bold)
            for cell in (column.header, *column.cells)
        ]
        width = max(map(cell_len, cells))
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        pairs = zip(*((gaps, cells) if column.is_number else (cells, gaps)), strict=True)
        padded.append([left + right for left, right in pairs])
    return ["  ".join(cells).rstrip() for cells in zip(*padded, strict=True)]


def plain_text(table: Table) -> str:
    header, *rows = _lines(table.columns)
    lines = [printable(table.title), header, "─" * _width(table.columns), *rows]
    return "\n".join([*lines, *(printable(note.replace(BOLD, "*")) for note in table.notes), ""])


def print_tables(tables: list[Table]) -> None:
    console = Console(soft_wrap=True)
    for table in tables:
        fitted = _fitted(table, console.width) if console.is_terminal else table
        title, header, rest = plain_text(fitted).split("\n", 2)
        console.print(Text(f"\n{title}\n{header}", "bold"))
        console.file.write(rest)
