"""The comparison table, apart from how it is drawn."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from entrolab.analysis.measures import RATES, figure_of
from entrolab.estimator import BOUNDS, TableColumn
from entrolab.records.rows import Row, column_name, grouped
from entrolab.records.schema import Files
from entrolab.reports.settings import ALWAYS_SHOWN, differing_settings, in_order, shown
from entrolab.runtime.digests import digest

TIGHTEST, TIGHTEST_PRETRAINED, UNDERSAMPLED, OVERLAPPING = "*", "†", "~", "!"
INTERVAL, SCORED = "95% interval", "scored"
NOTABLE_OVERLAP, MOST_RANKED_OVERLAP = 0.01, 0.5
MOST_FILES_SHOWN = 12
BOLD = "Bold:"

_HEADERS = {
    "bits_per_char": "bits/char",
    "bits_per_byte": "bits/byte",
    "bits_per_word": "bits/word",
    "perplexity": "perplexity",
}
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
    bold: Collection[int] = ()
    """The rows whose cells stand out."""


@dataclass(frozen=True)
class Table:
    """Cells as text, with the notes that go under them."""

    title: str
    columns: list[Column]
    notes: list[str]
    signature: str = ""
    """A line that a paper can quote: the version, and a digest of the jobs."""

    @property
    def footnotes(self) -> list[str]:
        return [*self.notes, self.signature] if self.signature else self.notes

    def lines(self, escape: Callable[[str], str], in_bold: str) -> list[tuple[str, ...]]:
        """Return the header's cells and then each row's, escaped, with `in_bold` as a format."""

        def cells(column: Column) -> Iterator[str]:
            for number, cell in enumerate([column.header, *column.cells], -1):
                yield in_bold.format(escape(cell)) if number in column.bold else escape(cell)

        return list(zip(*map(cells, self.columns), strict=True))


def current(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row.status != "superseded"]


def tables(rows: Iterable[Row], value: str = "bits_per_char") -> list[Table]:
    groups = grouped(rows, ("corpus", "alphabet")).items()
    return [
        _table(f"{name}, alphabet {alphabet}", same, value) for (name, alphabet), same in groups
    ]


def _table(title: str, rows: list[Row], value: str) -> Table:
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

    others = [name for name in ("perplexity", *RATES) if name != value]
    columns = [labels("estimator"), labels("unit")]
    columns += [replace(labels(name), is_setting=True) for name in ("order", "model", *settings)]
    columns += [
        labels("split"),
        Column(SCORED, [_size(row.n_bytes) for row in rows], True),
        Column("kind", [row.kind or "" if row.status == "ok" else row.status for row in rows]),
        numbers(_HEADERS.get(value, value), value, decimals_of(value), is_optional=False),
        Column("", marks),
        Column(INTERVAL, [_interval(row, value) for row in rows], True, True),
        numbers("excess", "excess_bits_per_char", 4),
        *(numbers(_HEADERS[name], name, decimals_of(name)) for name in others),
        *map(declared, dict.fromkeys(column for row in rows for column in row.declared.columns)),
    ]
    filled = [column for column in columns if any(column.cells)]
    return Table(title, filled, notes_of(rows, marks), signature_of(rows))


def _cell(row: Row, name: str, decimals: int | None) -> str:
    value = row.get(name)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if decimals is None or not isinstance(value, int | float):
        return shown(name, value)
    if row.kind == "published":  # With no more digits than were printed.
        return f"{value:g}"
    return f"{value:.{decimals}f}" if value < 1e6 else f"{value:.2e}"


def decimals_of(value: str) -> int:
    return {"bits": 0, "bits_per_word": 3}.get(value, 2 if value.endswith("perplexity") else 4)


def _interval(row: Row, value: str) -> str:
    if (figure := figure_of(row, value)) is None or figure.interval is None:
        return ""
    return "–".join(f"{end:.{min(3, decimals_of(value))}f}" for end in figure.interval)


def signature_of(rows: Sequence[Row]) -> str:
    """Return a line that is the same for the same jobs, wherever and in whatever order they ran."""
    finished = [row for row in rows if row.signature and row.kind]
    versions = " and ".join(sorted({row.entrolab_version or "?" for row in finished}))
    signature = digest(sorted({row.signature or "" for row in finished}))[:10]
    return f"entrolab {versions}, signature {signature}" if finished else ""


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


def notes_of(rows: list[Row], marks: list[str]) -> list[str]:
    notes = [f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in marks]
    is_of_several = len({row.corpus for row in rows}) > 1

    def named(some: Iterable[Row]) -> str:
        names = ", ".join(dict.fromkeys(row.corpus for row in some))
        return names if is_of_several or not names else "this corpus"

    if names := named(row for row in rows if row.unk_replaced):
        notes.append(f"Rare words are <unk> in {names}: the figures are not the language's.")
    if (overlap := max(row.train_overlap or 0 for row in rows)) >= NOTABLE_OVERLAP:
        most = "Up to " * is_of_several
        notes.append(
            f"{most}{overlap:.1%} of the scored text occurs verbatim in the training text."
        )
    if share := max(row.memorised_share or 0 for row in rows):
        notes.append(
            f"Up to {share:.1%} of the text seems memorised. "
            "entrolab surprisal --by memorised lists the passages."
        )
    rates = (row.entropy_rate for row in rows if row.entropy_rate is not None)
    notes += [f"excess: bits/char less the true rate, {rate:.4f}." for rate in rates]
    if names := named(row for row in rows if row.unspaced and row.entropy_rate is None):
        notes.append(f"In {names}, runs between spaces are not words: no rates by the word.")
    for files in dict.fromkeys(row.files for row in rows if row.files):
        notes += _file_notes(msgspec.json.decode(files, type=Files))
    notes += [note for row in rows for note in row.declared.notes]
    notes += [f"{row.estimator} {row.status}: {row.error}" for row in rows if row.error]
    return list(dict.fromkeys(notes))
