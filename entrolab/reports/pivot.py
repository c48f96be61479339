"""A paper's table: one measure, with any column, label or field along each side."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from entrolab.analysis.comparison import compare_rows
from entrolab.analysis.conversions import perplexity
from entrolab.analysis.groups import field_column, rows_by_field
from entrolab.analysis.measures import MEASURES, RATES, Figure, figure_of, name_of
from entrolab.errors import EntrolabError, alternatives
from entrolab.estimator import BOUNDS
from entrolab.records.rows import FIXED_COLUMNS, Row, grouped
from entrolab.reports.settings import differing_settings, entry_labels, in_order
from entrolab.reports.table import (
    BOLD,
    OVERLAPPING,
    UNDERSAMPLED,
    Column,
    Table,
    is_overlapping,
    notes_of,
    signature_of,
)

AVERAGE = "macro-average"

Cells = dict[tuple[str, str], list[Row]]
"""By method and text: one row, or under `AVERAGE` one for each text."""


def with_columns(rows: Sequence[Row], names: Sequence[str]) -> tuple[list[Row], list[str]]:
    """Return the rows and the names' columns. A name that is no column is a field to split by."""
    found, columns = list(rows), []
    for name in names:
        if name in FIXED_COLUMNS or any(name in row.extra for row in found):
            columns.append(name)
        elif any(row.field for row in found):
            known = {*FIXED_COLUMNS, *(column for row in found for column in row.extra)}
            raise EntrolabError(f"{name} is no column. {alternatives(name, known)}")
        else:
            columns.append(field_column(found, field := name.removeprefix("documents.")))
            found = rows_by_field(found, field)
    return found, columns


def text_columns(rows: Sequence[Row]) -> list[str]:
    """Return the columns that say which text a row measured."""
    settings = dict.fromkeys(name for row in rows for name in row.corpus_settings)
    settings.pop("corpus.train", None)
    fields = dict.fromkeys(row.field for row in rows if row.field)
    return [*fields, "corpus", *settings, "alphabet", "split", "sample_size", "text_sha256"]


@dataclass(frozen=True)
class Pivot:
    """One side names the texts and the other the methods, whichever of them is the index."""

    rows: list[Row]
    cells: Cells
    value: str
    relative_to: str | None
    index_name: str
    has_texts_as_index: bool

    @classmethod
    def of(
        cls, rows: Sequence[Row], index: str, columns: str, value: str, relative_to: str | None
    ) -> "Pivot":
        index_names = index.split(",")
        rows, names = with_columns(rows, [*index_names, *columns.split(",")])
        measured = [row for row in rows if figure_of(row, value)]
        if not measured:
            raise EntrolabError(f"No row has a number in {value}. {alternatives(value, MEASURES)}")
        measured = in_order(measured, differing_settings(measured))
        of_text = text_columns(measured)
        sides = names[: len(index_names)], names[len(index_names) :]
        has_texts_as_index = bool({*sides[0]} & {*of_text}) and not {*sides[1]} & {*of_text}
        of_methods, of_texts = sides[::-1] if has_texts_as_index else sides
        texts = text_labels(measured, of_texts, of_text)
        methods = entry_labels(
            measured, of_methods, {*of_texts, *of_text, "train_sha256"} - {*of_methods}
        )
        cells: Cells = {}
        for row, method, text in zip(measured, methods, texts, strict=True):
            if (earlier := cells.setdefault((method, text), [row])[0]).bits != row.bits:
                raise EntrolabError(
                    f"Two rows fall in the cell of {method} and {text}, those with the signatures "
                    f"{earlier.signature} and {row.signature}. Add a column to the index."
                )
        if relative_to is not None:
            if relative_to not in texts:
                raise EntrolabError(
                    f"{relative_to} is not in the table. {alternatives(relative_to, {*texts})}"
                )
        elif len(every := dict.fromkeys(texts)) > 1 and {*of_texts} & {*of_text}:
            for method in dict.fromkeys(methods):
                if all((method, text) in cells for text in every):
                    cells[method, AVERAGE] = [cells[method, text][0] for text in every]
        return cls(rows, cells, value, relative_to, index, has_texts_as_index)

    def figure(self, method: str, text: str) -> Figure | None:
        """Return a cell's figure. The texts of an average or a ratio are taken as independent."""
        figures = [
            f for row in self.cells.get((method, text), ()) if (f := figure_of(row, self.value))
        ]
        if self.relative_to is None:
            return self._mean(figures) if figures else None
        bases = [
            figure_of(row, self.value) for row in self.cells.get((method, self.relative_to), ())
        ]
        if not (figures and bases and bases[0] and bases[0].value):
            return None
        figure, base = figures[0], bases[0]
        ratio = figure.value / base.value
        if text == self.relative_to or not (figure.interval and base.interval and figure.value):
            return Figure(ratio)
        margin = ratio * math.hypot(*(_margin(f) / f.value for f in (figure, base)))
        return Figure(ratio, (max(0, ratio - margin), ratio + margin))

    def _mean(self, figures: Sequence[Figure]) -> Figure:
        """Perplexities are averaged as their logarithms."""
        if len(figures) == 1:
            return figures[0]
        is_perplexity = self.value.endswith("perplexity")
        if is_perplexity:
            figures = [
                Figure(math.log2(v), i and (math.log2(i[0]), math.log2(i[1]))) for v, i in figures
            ]
        mean = sum(figure.value for figure in figures) / len(figures)
        margin = math.hypot(*map(_margin, figures)) / len(figures)
        ends = [mean, max(0, mean - margin), mean + margin]
        value, low, high = (perplexity(end) if is_perplexity else end for end in ends)
        return Figure(value, (low, high) if all(figure.interval for figure in figures) else None)

    def best(self) -> set[tuple[str, str]]:
        """Return each text's lowest cell and those not significantly above it, by kind of claim."""
        contests: dict[object, list[tuple[float, tuple[str, str]]]] = {}
        for key, rows in self.cells.items():
            kinds = {"bound" if row.kind in BOUNDS else row.kind for row in rows}
            is_ranked = kinds in ({"bound"}, {"pretrained"}) and not any(map(is_overlapping, rows))
            if is_ranked and rows[0].status == "ok" and (figure := self.figure(*key)):
                contest = *kinds, *(row.text_sha256 for row in rows)
                contests.setdefault(contest, []).append((figure.value, key))
        found = set()
        is_comparable = self.value in MEASURES and self.relative_to is None
        for entries in contests.values() if is_comparable else ():
            lowest, winner = min(entries)
            ties = (key for value, key in entries if value == lowest or self._is_tied(key, winner))
            rivals = (self.cells[key][0] for _, key in entries)
            if len(grouped(rivals, ["signature", "estimate_number"])) > 1:  # Not one file twice.
                found |= set(ties)
        return found

    def _is_tied(self, key: tuple[str, str], winner: tuple[str, str]) -> bool:
        rate = next(name for name, size in RATES.items() if size == MEASURES[self.value])
        with suppress(EntrolabError):  # A total without blocks cannot be paired.
            differences, margins = [], []
            for row, other in zip(self.cells[key], self.cells[winner], strict=True):
                found = compare_rows(row, other, rate)
                weight = row.get(RATES[rate]) if self.value == "bits" else 1
                differences.append(weight * getattr(found, rate))
                margins.append(weight * (found.ci_high - found.ci_low) / 2)
            return sum(differences) <= math.hypot(*margins)
        return False

    @property
    def sides(self) -> tuple[list[str], list[str]]:
        """The methods and the texts."""
        methods, texts = (list(dict.fromkeys(side)) for side in zip(*self.cells, strict=True))
        return methods, texts

    def table(self) -> Table:
        methods, texts = self.sides
        lines, headers = (texts, methods) if self.has_texts_as_index else (methods, texts)
        best = self.best()
        columns = [Column(self.index_name, lines)]
        for header in headers:
            keys = [(header, line) if self.has_texts_as_index else (line, header) for line in lines]
            bold = [i for i, key in enumerate(keys) if key in best]
            columns.append(Column(header, [self._text(key) for key in keys], True, bold=bold))
        shown = [row for rows in self.cells.values() for row in rows]
        title = name_of(self.value).capitalize() + (
            f", as a ratio to {self.relative_to}" if self.relative_to else ""
        )
        notes = (
            ["± gives the 95% interval."]
            if any("±" in c for column in columns for c in column.cells)
            else []
        )
        notes += [f"{BOLD} the lowest on its text, and those not significantly above it."] * bool(
            best
        )
        notes += self._kind_notes()
        marks = [_mark([row]) for row in shown]
        notes += notes_of([*shown, *(row for row in self.rows if row.error)], marks)
        return Table(title, columns, notes, signature_of(shown))

    def _kind_notes(self) -> list[str]:
        methods: dict[str, dict[str, None]] = {}
        for (method, _), rows in self.cells.items():
            methods.setdefault(rows[0].kind or "", {})[method] = None
        if len(methods) == 1:
            return [f"Every figure is {next(iter(methods))}."]
        return [f"{kind}: {'; '.join(names)}." for kind, names in methods.items()]

    def _text(self, key: tuple[str, str]) -> str:
        if (figure := self.figure(*key)) is None:
            return ""
        is_large = self.relative_to is None and self.value.endswith("perplexity")
        decimals = 0 if self.value == "bits" and not self.relative_to else 2 if is_large else 3
        spec = f",.{decimals}f" if self.value in MEASURES or is_large else ".4g"
        text = format(figure.value, spec)
        if figure.interval and is_large:  # It is far from symmetric.
            text += " ({}–{})".format(*(format(end, ",.1f") for end in figure.interval))
        elif figure.interval:
            text += f" ± {_margin(figure):{spec}}"
        return f"{text} {_mark(self.cells[key])}".rstrip()

    def records(self) -> list[dict[str, object]]:
        """Return a line for each cell, at full precision."""
        best = self.best()
        lines: list[dict[str, object]] = []
        for method, text in self.cells:
            if figure := self.figure(method, text):
                low, high = figure.interval or (None, None)
                name = "ratio" if self.relative_to else self.value
                numbers = {name: figure.value, "ci_low": low, "ci_high": high}
                lines.append(
                    {"method": method, "text": text, **numbers, "best": (method, text) in best}
                )
        return lines


def text_labels(rows: Sequence[Row], named: Sequence[str], of_text: Sequence[str]) -> list[str]:
    """Label the rows by `named`, and by more columns where that leaves two texts as one."""
    columns = list(named)
    for name in of_text:
        if any(
            all(len(grouped(same, [n])) > 1 for n in (name, "text_sha256"))
            for same in grouped(rows, columns).values()
        ):
            columns.append(name)
    every = {*FIXED_COLUMNS, *(name for row in rows for name in row.extra)}
    return entry_labels(rows, columns, every - {*columns})


def _margin(figure: Figure) -> float:
    return figure.interval[1] - figure.value if figure.interval else 0.0


def _mark(rows: Sequence[Row]) -> str:
    if any(map(is_overlapping, rows)):
        return OVERLAPPING
    return UNDERSAMPLED if any(row.undersampled for row in rows) else ""
