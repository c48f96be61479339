"""The comparison table, apart from how it is drawn."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from entrolab.estimator import BOUNDS, TableColumn
from entrolab.records.rows import Row, column_name, grouped
from entrolab.records.schema import Files
from entrolab.reports.settings import ALWAYS_SHOWN, differing_settings, in_order, shown

TIGHTEST, TIGHTEST_PRETRAINED, UNDERSAMPLED, OVERLAPPING = "*", "†", "~", "!"
INTERVAL, SCORED = "95% interval", "scored"
NOTABLE_OVERLAP, MOST_RANKED_OVERLAP = 0.01, 0.5
MOST_FILES_SHOWN = 12

_MARKS = {
    TIGHTEST: "tightest bound on this text",
    TIGHTEST_PRETRAINED: "lowest pretrained figure; a bound only if the model never saw the text",
    UNDERSAMPLED: "undersampled: too many N-grams or ranks are rare or missing, so it is too low",
    OVERLAPPING: "over half of the scored text is in the training text, so it is not ranked",
}


@dataclass(frozen=True)
class Column:
    header: str
    cells: list[str]
    is_number: bool = False
    is_optional: bool = False
    """It may be left out where space is short."""
    is_setting: bool = False


@dataclass(frozen=True)
class Table:
    """The rows of one corpus under one alphabet."""

    title: str
    columns: list[Column]
    notes: list[str]

    def lines(self) -> list[tuple[str, ...]]:
        """Return the header's cells, then each row's."""
        return list(zip(*([c.header, *c.cells] for c in self.columns), strict=True))


def current(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row.status != "superseded"]


def tables(rows: Iterable[Row]) -> list[Table]:
    groups = grouped(rows, ("corpus", "alphabet")).items()
    return [_table(f"{name}, alphabet {alphabet}", same) for (name, alphabet), same in groups]


def _table(title: str, rows: list[Row]) -> Table:
    settings = differing_settings(rows)
    # Two jobs may hold the same estimate, as those for orders [3, 5] and [5] do.
    distinct = grouped(rows, [*ALWAYS_SHOWN, *settings, "kind", "status", "bits", "error"])
    kept = [
        row
        for same in distinct.values()
        for row in same[: None if same[0].kind == "published" else 1]
    ]
    rows = in_order(kept, settings)
    marks = marks_of(rows)

    def labels(name: str) -> Column:
        values = [row.get(name) for row in rows]
        is_number = all(value is None or isinstance(value, int | float) for value in values)
        return Column(name, [shown(name, v) for v in values], is_number)

    def numbers(header: str, name: str, decimals: int, is_optional: bool = True) -> Column:
        return Column(header, [_cell(row, name, decimals) for row in rows], True, is_optional)

    def declared(column: TableColumn) -> Column:
        name = column_name("details", column.detail)
        cells = [
            _cell(r, name, column.decimals) if column in r.declared.columns else "" for r in rows
        ]
        return Column(column.header, cells, column.decimals is not None, is_optional=True)

    columns = [labels("estimator"), labels("unit")]
    columns += [replace(labels(name), is_setting=True) for name in ("order", "model", *settings)]
    columns += [
        labels("split"),
        Column(SCORED, [_size(row.n_bytes) for row in rows], True),
        Column("kind", [row.kind or "" if row.status == "ok" else row.status for row in rows]),
        numbers("bits/char", "bits_per_char", 4, is_optional=False),
        Column("", marks),
        Column(INTERVAL, [_interval(row) for row in rows], True, True),
        numbers("excess", "excess_bits_per_char", 4),
        numbers("perplexity", "perplexity", 2),
        numbers("bits/byte", "bits_per_byte", 4),
        numbers("bits/word", "bits_per_word", 3),
        *map(declared, dict.fromkeys(column for row in rows for column in row.declared.columns)),
    ]
    return Table(title, [column for column in columns if any(column.cells)], _notes(rows, marks))


def _cell(row: Row, name: str, decimals: int | None) -> str:
    value = row.get(name)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if decimals is None or not isinstance(value, int | float):
        return shown(name, value)
    if row.kind == "published":  # With no more digits than were printed.
        return f"{value:g}"
    return f"{value:.{decimals}f}" if value < 1e6 else f"{value:.2e}"


def _interval(row: Row) -> str:
    return (
        "" if row.ci_low is None or row.ci_high is None else f"{row.ci_low:.3f}–{row.ci_high:.3f}"
    )


def is_overlapping(row: Row) -> bool:
    return (row.train_overlap or 0) > MOST_RANKED_OVERLAP


def _size(n_bytes: int | None) -> str:
    if n_bytes is None:
        return ""
    power = min(3, (len(f"{float(f'{n_bytes:.3g}'):.0f}") - 1) // 3)
    return f"{n_bytes / 1000**power:.3g} {('B', 'kB', 'MB', 'GB')[power]}"


def _file_notes(files: Files) -> Iterator[str]:
    def listed(names: list[str], n: int) -> str:
        return ", ".join(names[:MOST_FILES_SHOWN]) + f" and {n - MOST_FILES_SHOWN:,} more" * (
            n > MOST_FILES_SHOWN
        )

    yield f"Read: {listed(files.read, files.n_read)}."
    if files.left_out:
        yield f"Left out, as not text: {listed(files.left_out, files.n_left_out)}."


def marks_of(rows: Sequence[Row]) -> list[str]:
    """Return each row's mark. Only bounds on one text are ranked, and pretrained ones apart."""
    marks = {id(row): UNDERSAMPLED for row in rows if row.undersampled}
    marks |= {id(row): OVERLAPPING for row in rows if is_overlapping(row)}
    candidates = [row for row in current(rows) if row.bits is not None and not is_overlapping(row)]
    for kinds, mark in ((BOUNDS, TIGHTEST), (("pretrained",), TIGHTEST_PRETRAINED)):
        ranked = (row for row in candidates if row.kind in kinds)
        for same_text in grouped(ranked, ["text_sha256"]).values():
            if len(rows) > 1:
                marks[id(min(same_text, key=lambda row: row.bits or 0))] = mark
    return [marks.get(id(row), "") for row in rows]


def _notes(rows: list[Row], marks: list[str]) -> list[str]:
    notes = [f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in marks]
    if any(row.unk_replaced for row in rows):
        notes.append("Rare words are <unk> in this corpus: the figures are not the language's.")
    if (overlap := max(row.train_overlap or 0 for row in rows)) >= NOTABLE_OVERLAP:
        notes.append(f"{overlap:.1%} of the scored text occurs verbatim in the training text.")
    if share := max(row.memorised_share or 0 for row in rows):
        notes.append(
            f"Up to {share:.1%} of the text seems memorised. "
            "entrolab surprisal --by memorised lists the passages."
        )
    rates = (row.entropy_rate for row in rows if row.entropy_rate is not None)
    notes += [f"excess: bits/char less the true rate, {rate:.4f}." for rate in rates]
    if any(row.unspaced and row.entropy_rate is None for row in rows):
        notes.append(
            "The runs between its spaces are not words, so there are no rates by the word."
        )
    for files in dict.fromkeys(row.files for row in rows if row.files):
        notes += _file_notes(msgspec.json.decode(files, type=Files))
    notes += [note for row in rows for note in row.declared.notes]
    notes += [f"{row.estimator} {row.status}: {row.error}" for row in rows if row.error]
    return list(dict.fromkeys(notes))
