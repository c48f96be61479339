"""CSV and TSV as spreadsheets and people save them. Every cell stays text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from entrolab.corpora.readers.opening import DEFAULT_ENCODING, Location, marked_encoding, members
from entrolab.errors import EntrolabError, alternatives

DELIMITERS = ",;\t"
MOST_TITLE_ROWS = 50
MAX_SHEET_BYTES = 1 << 28  # For sheets that people make by hand.

# A program that quotes never leaves a bare quotation mark. Plain TSV is full of them.
_WELL_QUOTED_TSV = re.compile(r'(?:(?:"(?:[^"]++|"")*+"|[^"\t\n]*+)(?:[\t\n]|\Z))*+')


@dataclass(frozen=True)
class Sheet:
    label: str
    columns: dict[str, list[str]]
    lines: list[int]
    """Where each row starts in the file."""

    def column(self, name: str) -> list[str] | None:
        found = matching_name(name, self.columns)
        return None if found is None else self.columns[found]


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def matching_name(wanted: str, names: Iterable[str]) -> str | None:
    """Return the name itself, or else the only one that differs in nothing but case and spacing."""
    near = [name for name in names if _plain(name) == _plain(wanted)]
    return wanted if wanted in near else near[0] if len(near) == 1 else None


def parse_sheet(
    label: str, text: str, column: str, remedy: str = "", usual: str = ",", keep_empty: bool = False
) -> Sheet:
    """The header is the first row that names `column`, and it also shows the delimiter.

    A blank line is no row. With `keep_empty` a line of empty cells is one, as it is in pandas.
    """
    csv.field_size_limit(2**31 - 1)
    headers: list[tuple[int, int, int, str, list[str]]] = []
    others = []
    for delimiter in dict.fromkeys(usual + DELIMITERS):
        with suppress(EntrolabError):
            for line, cells in islice(_rows(label, text, delimiter), MOST_TITLE_ROWS):
                others.append((line, -len(cells), cells))
                if any(matching_name(column, [cell]) is not None for cell in cells):
                    headers.append((line, -len(cells), len(headers), delimiter, cells))
                    break
    if not headers:
        names = [name[:40] for name in min(others, default=(0, 0, []))[2][:20]]
        choices = alternatives(column, names) if names else "It is empty."
        raise EntrolabError(f"{label} has no column {column}. {remedy}{choices}")
    start, _, _, delimiter, header = min(headers)
    names = [name.strip() for name in header]
    if matching_name(column, names) is None or names.count(column) > 1:
        raise EntrolabError(f"Line {start} of {label} names the column {column} twice.")
    rows, lines = [], []
    is_spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
    for line, cells in _rows(label, text, delimiter, True, is_spaced):
        is_header_again = cells in (header, names) and len(header) > 1  # Where files were joined.
        if line <= start or is_header_again or not (keep_empty or any(map(str.strip, cells))):
            continue
        if any(cells[len(names) :]):
            raise EntrolabError(
                f"Line {line} of {label} has {len(cells)} cells, but the header on line {start} "
                f"has {len(names)}. Put quotes round a cell that holds {delimiter!r}."
            )
        rows.append(cells + [""] * (len(names) - len(cells)))
        lines.append(line)
    columns = {name: [row[i] for row in rows] for i, name in enumerate(names) if name}
    return Sheet(label, columns, lines)


def _rows(
    label: str, text: str, delimiter: str, is_whole: bool = False, is_spaced: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with its line. The rows of a sample leave out those with no content."""
    text = text if is_whole else text[: 1 << 16]
    is_plain = is_whole and delimiter == "\t" and not _WELL_QUOTED_TSV.fullmatch(text)
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if is_plain else csv.QUOTE_MINIMAL,
        strict=is_whole,
        skipinitialspace=is_spaced,
    )
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)) or (is_whole and cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise EntrolabError(
            f"The quotes in the row at line {line} of {label} do not pair up ({error})."
        ) from None


def read_sheet(path: Path, column: str) -> Sheet:
    if path.is_file() and path.stat().st_size > MAX_SHEET_BYTES:
        raise EntrolabError(f"{path} is over the limit of {MAX_SHEET_BYTES >> 20} MiB.")
    text = ""
    for member in members(Location(path)):
        encoding = marked_encoding(member) or DEFAULT_ENCODING
        # Only numbers are read from these, so a stray letter in another encoding does no harm.
        text += io.TextIOWrapper(member.stream, encoding, "replace").read()
    if "\0" in text:
        raise EntrolabError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.")
    return parse_sheet(str(path), text, column)
