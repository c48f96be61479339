"""How a count table is laid out: which lines are headings, and where its items and counts are."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from entrolab.arrays import Ints, Mask
from entrolab.corpora.readers.sheets import matching_name
from entrolab.errors import EntrolabError, alternatives

N_SAMPLE_LINES, MOST_TITLE_LINES = 1000, 10
BLANK = r"^[\s,;]*$"

_GOOGLE = r"^[^\t]+\t(?:\d{1,4}\t\d{1,15}\t\d{1,15}|\d{1,4},\d{1,15},\d{1,15}(?:\t\d{1,4},\d{1,15},\d{1,15})*)$"  # noqa: E501
_COUNT = r"(?P<count>[0-9]{1,15})(?:\.0)?"
_SPACED = {
    "an item, a space and a count": rf"^ *(?P<item>[^\t]*[^\t ]) +{_COUNT}\s*$",
    "a count and an item": rf"^ *{_COUNT} (?P<item>[^\t]+)$",
}
_DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas"}
_HEADER = r'[\t,;]\s*"?\pL'
_SPOILT_ROW = r"(?i)[\t,;]\s*(?:\S*\pN|nan|inf|n/?a|null|#\S+)\s*$"
_USUAL_COUNTS = ("count", "counts", "freq", "frequency", "freqcount", "n", "matchcount")
_USUAL_ITEMS = ("word", "words", "item", "ngram", "gram", "token", "term", "text")


def matches(strings: Any, pattern: str) -> Mask:
    return pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Layout:
    name: str
    pattern: str
    """Every row matches it. Its groups are `item` and `count`."""
    n_headings: int
    is_quoted: bool = False

    @property
    def is_google(self) -> bool:
        return self.pattern == _GOOGLE

    def read(self, lines: Any) -> tuple[Any, Ints]:
        found = pc.extract_regex(lines, self.pattern)
        items = found.field("item")
        if self.is_quoted:
            inside = pc.replace_substring(pc.utf8_slice_codeunits(items, 1, -1), '""', '"')
            items = pc.if_else(pc.starts_with(items, '"'), inside, items)
        return items, found.field("count").cast("int64").to_numpy()


def layout_of(lines: Any, label: str, column: object, count_column: object) -> Layout:
    """Return the layout that fits the most of the first lines."""
    sample = lines.filter(~matches(lines, BLANK))[:N_SAMPLE_LINES]
    patterns = {"an n-gram with years, matches and volumes": _GOOGLE, **_SPACED}
    n_fitting = {name: int(matches(sample, pattern).sum()) for name, pattern in patterns.items()}
    tables = {delimiter: _rows(sample.to_pylist(), delimiter) for delimiter in _DELIMITERS}
    name, delimiter = (
        max(n_fitting, key=n_fitting.__getitem__),
        max(tables, key=lambda d: len(tables[d])),
    )
    if not (n_fitting[name] or tables[delimiter]):
        raise EntrolabError(
            f"{label} is not a count table: it starts {sample[:2].to_pylist()!r:.90}. "
            "Each line needs an item and its count, in digits alone."
        )
    is_chosen = column is not None or count_column is not None
    is_google = patterns[name] == _GOOGLE and not is_chosen and _has_years(tables["\t"])
    if n_fitting[name] > len(tables[delimiter]) or (
        is_google and n_fitting[name] == len(tables[delimiter])
    ):
        return Layout(name, patterns[name], _count_headings(lines, patterns[name]))

    rows = tables[delimiter]
    n_headings = _count_headings(
        lines, rf'(?:^|{delimiter}) *"?[0-9]+(?:\.0)?"?\s*(?:{delimiter}|$)'
    )
    above = _cells(lines[n_headings - 1].as_py(), delimiter) if n_headings else []
    header = [cell.strip() for cell in above] if len(above) >= len(rows[0]) else []
    item, count = _choose_columns(label, rows, header, column, count_column)
    if header and header[item] and re.fullmatch(r"(?:.* \d+)?", header[count]):
        n_headings -= 1  # That is no header but a row whose count is spoilt.
    return _delimited(delimiter, rows, item, count, n_headings)


def _has_years(rows: list[list[str]]) -> bool:
    """Four columns may as well be an item with three counts."""
    return all(len(row) != 4 or re.fullmatch(r"1[4-9]\d\d|20\d\d", row[1]) for row in rows)


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == "\t":  # Plain TSV has bare quotation marks among its items.
        return line.split("\t")
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _is_count(cell: str) -> bool:
    return bool(re.fullmatch(rf' *"?{_COUNT}"?\s*', cell))


def _rows(lines: list[str], delimiter: str) -> list[list[str]]:
    """Return the cells of the lines that have the commonest number of them, and a count in one."""
    rows = [_cells(line.rstrip(delimiter + " "), delimiter) for line in lines]
    rows = [row for row in rows if len(row) > 1 and any(map(_is_count, row))]
    width = max((widths := Counter(map(len, rows))), key=widths.__getitem__, default=0)
    return [row for row in rows if len(row) == width]


def _count_headings(lines: Any, row_pattern: str) -> int:
    """Titles come first, and then at most one header. A row with a bad count is neither."""
    lines = lines[:MOST_TITLE_LINES]
    is_row = matches(lines, row_pattern) | matches(lines, _SPOILT_ROW)
    follows_header = np.append(False, matches(lines, _HEADER))
    return int((np.append(is_row, True) | follows_header).argmax())


def _choose_columns(
    label: str, rows: list[list[str]], header: list[str], column: object, count_column: object
) -> tuple[int, int]:
    """Return the columns of the items and the counts: as named, or the only ones that can be."""
    columns = list(zip(*rows, strict=True))
    n_counts = [sum(map(_is_count, cells)) for cells in columns]
    counting = [i for i, n in enumerate(n_counts) if n == max(n_counts)]
    ranks = [[str(n) for n in range(first, first + len(rows))] for first in (0, 1)]
    unranked = [i for i in counting if [cell.strip(' "') for cell in columns[i]] not in ranks]
    textual = [
        i for i, cells in enumerate(columns) if 2 * sum(map(_is_number, cells)) <= len(cells)
    ]

    def choose(key: str, given: object, usual: tuple[str, ...], candidates: list[int]) -> int:
        if isinstance(given, int) and 1 <= given <= len(columns):
            return given - 1
        names = header[: len(columns)]
        found = [matching_name(name, names) for name in ((str(given),) if given else usual)]
        named = [names.index(name) for name in dict.fromkeys(found) if name is not None]
        chosen = named if given else [i for i in named if i in candidates] or candidates
        if len(chosen) == 1:
            return chosen[0]
        choices = alternatives(given, names) if names else f"Its first row is {rows[0]!r:.80}."
        raise EntrolabError(
            f"{label} has {len(columns)} columns. Set corpus.{key} to the name of the right one, "
            f"or to its number from 1. {choices}"
        )

    is_pair = len(columns) == 2
    possible = counting[-1:] if is_pair else unranked or counting
    count = choose("count_column", count_column, _USUAL_COUNTS, possible)
    others = [i for i in (range(2) if is_pair else textual) if i != count]
    return choose("column", column, _USUAL_ITEMS, others), count


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r'[ "]*[-+]?[0-9.,]+(?:e[-+]?[0-9]+)?%?[ "]*', cell, re.IGNORECASE))


def _delimited(
    delimiter: str, rows: list[list[str]], item: int, count: int, n_headings: int
) -> Layout:
    is_quoted = delimiter != "\t" or all(re.fullmatch('".+"', row[item]) for row in rows)
    text = rf'"(?:[^"]|"")+"|[^{delimiter}"][^{delimiter}]*' if delimiter != "\t" else r"[^\t]+"
    cells = [rf' *(?:{text}|""|)'] * len(rows[0])
    cells[item] = f"{' *' if item and delimiter != chr(9) else ''}(?P<item>{text})"
    cells[count] = rf' *"?{_COUNT}"? *'
    name = f"{len(cells)} cells between {_DELIMITERS[delimiter]}, with a count in cell {count + 1}"
    return Layout(name, rf"^{delimiter.join(cells)}[{delimiter}\s]*$", n_headings, is_quoted)
