"""Reading count tables a block at a time: Google Books n-grams, and plain items with counts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from entrolab.arrays import Ints
from entrolab.corpora.readers.opening import Member, find_files, members, pieces
from entrolab.errors import EntrolabError
from entrolab.runtime.context import Context
from entrolab.runtime.machine import require_memory

BLOCK_BYTES = 1 << 22
LONGEST_LINE_BYTES = 1 << 20
MAX_TOTAL = 1 << 50  # Sums of counts, and of their letters, stay exact in float64.
MOST_TITLE_LINES = 10

_GOOGLE = r"^[^\t]+\t(?:\d{1,4}\t\d{1,15}\t\d{1,15}|\d{1,4},\d{1,15},\d{1,15}(?:\t\d{1,4},\d{1,15},\d{1,15})*)$"  # noqa: E501
_COUNT = r"(?P<count>[0-9]{1,15})(?:\.0)?"
_SHEET_ROW = r'^(?P<item>"(?:[^"]|"")+"|[^{0}"][^{0}]*){0} *"?{1}"?[{0}\s]*$'
_LAYOUTS = {
    "an n-gram with years, matches and volumes": _GOOGLE,
    "a quoted item, a tab and a count": rf'^(?P<item>"[^\t]+")\t"?{_COUNT}"?\s*$',
    "an item, a tab and a count": rf"^(?P<item>[^\t]+)\t *{_COUNT}\s*$",
    "an item, a semicolon and a count": _SHEET_ROW.format(";", _COUNT),
    "an item, a comma and a count": _SHEET_ROW.format(",", _COUNT),
    "an item, a space and a count": rf"^ *(?P<item>[^\t]*[^\t ]) +{_COUNT}\s*$",
    "a count and an item": rf"^ *{_COUNT}[ \t](?P<item>[^\t]+)$",
}
_HEADER = r'[\t,;]\s*"?\pL'
_SPOILT_ROW = r"(?i)[\t,;]\s*(?:\S*\pN|nan|inf|n/?a|null|#\S+)\s*$"
_TOTAL = r"(?i)^(?:grand )?(?:total|sum):?$"
_BLANK = r"^[\s,;]*$"
# Tagged rows count the same words again. The sentence markers are not words.
_TAGGED = (
    r"_(?:NOUN|VERB|ADJ|ADV|PRON|DET|ADP|NUM|CONJ|PRT|X|\.)_?(?: |$)|_(?:START|END|ROOT)_|\S=>\S"
)

Years = tuple[int, int] | None


def read_counts(path: Path, years: Years, encoding: str) -> tuple[Any, Ints]:
    """The distinct items in order, and their totals. Memory grows with them, not with the lines."""
    files, context = find_files(path), Context()
    inner = Context(max(1, context.threads // len(files)))

    def read(file: Path) -> Any:
        tables = [_table(pa.array([], pa.large_string()), np.zeros(0))]
        for member in members(file):
            for table in _tables(member, years, encoding, inner):
                tables.append(table)
                if sum(map(len, tables[1:])) > max(1 << 22, len(tables[0])):
                    tables = [_summed(tables, path)]
        return _summed(tables, path)

    table = _summed(context.map(read, files), path).sort_by("item")
    counts = table["count"].to_numpy()
    if not counts.sum():
        raise EntrolabError(f"{path} holds no counts{' for those years' if years else ''}.")
    if counts.sum() > MAX_TOTAL:
        raise EntrolabError(f"The counts in {path} add up to over {MAX_TOTAL:.1e}, the limit.")
    if 2 * counts.max() == counts.sum() and _matches(table["item"], _TOTAL)[counts.argmax()]:
        raise EntrolabError(f"{path} has a row with the total of the others. Delete that row.")
    return table["item"].combine_chunks().filter(counts > 0), counts[counts > 0].astype(np.int64)


def characters(strings: Any) -> Any:
    """A list of its characters for each string. An empty string gives one empty character."""
    strings = pc.replace_substring_regex(strings, r"(?s)(.)", "\\1\n")
    return pc.split_pattern(pc.utf8_rtrim(strings, "\n"), "\n")


def _table(items: Any, counts: Any) -> Any:
    return pa.table({"item": items, "count": pa.array(counts, pa.float64())})


def _summed(tables: list[Any], path: Path) -> Any:
    whole = pa.concat_tables(tables)
    require_memory(6 * whole.nbytes, f"Counting {path}", "Use fewer shards or fewer years.")
    coded = whole["item"].combine_chunks().dictionary_encode()
    return _table(
        coded.dictionary, np.bincount(coded.indices.to_numpy(), whole["count"].to_numpy())
    )


def _blocks(member: Member, encoding: str) -> Iterator[Any]:
    """Arrays of whole lines."""
    held = bytearray()
    for piece in chain(pieces(member, encoding), [b""]):
        held += piece
        if len(held) >= BLOCK_BYTES or not piece:
            end = held.rfind(b"\n") if piece else len(held)
            if len(held) - end > LONGEST_LINE_BYTES:
                raise EntrolabError(f"{member.label} has a line of over 1 MiB: it is no table.")
            block = pa.array([bytes(held[:end])], pa.large_string())
            yield pc.split_pattern(block, "\n").flatten()
            del held[: end + 1]


def _tables(member: Member, years: Years, encoding: str, context: Context) -> Iterator[Any]:
    blocks, n_before = _blocks(member, encoding), 0
    for lines in blocks:
        if not (is_blank := _matches(lines, _BLANK)).all():
            break
        n_before += len(lines)
    else:
        return
    layout = _Layout.of(lines.filter(~is_blank)[:1000], member.label, years)
    n_headings = layout.n_headings(lines[:MOST_TITLE_LINES])

    def parse(block: tuple[int, Any]) -> Any:
        first, lines = block
        if len(others := np.flatnonzero(~(fits := _matches(lines, layout.pattern)))):
            if len(wrong := others[~_matches(lines.take(others), _BLANK)]):
                raise EntrolabError(
                    f"Line {first + wrong[0] + 1} of {member.label} is not {layout.name}: "
                    f"{lines[wrong[0]].as_py()!r:.60}. A count is digits alone."
                )
            lines = lines.filter(fits)
        return layout.table(lines, years)

    n_before, blocks = n_before + n_headings, chain([lines[n_headings:]], blocks)
    while batch := list(islice(blocks, 2 * context.threads)):
        *firsts, n_before = accumulate(map(len, batch), initial=n_before)
        yield from context.map(parse, zip(firsts, batch, strict=True))


def _matches(strings: Any, pattern: str) -> Any:
    return pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class _Layout:
    name: str
    pattern: str

    @classmethod
    def of(cls, lines: Any, label: str, years: Years) -> "_Layout":
        """The one that fits the most lines."""
        name = max(_LAYOUTS, key=lambda name: _matches(lines, _LAYOUTS[name]).sum())
        if not _matches(lines, _LAYOUTS[name]).any():
            raise EntrolabError(
                f"{label} is not a count table: it starts {lines[:2].to_pylist()!r:.90}. "
                "Each line needs one item, its count in digits alone, and no other column."
            )
        if years and _LAYOUTS[name] != _GOOGLE:
            raise EntrolabError(f"{label} has no years. Leave out corpus.years.")
        return cls(name, _LAYOUTS[name])

    def n_headings(self, lines: Any) -> int:
        """Titles come first, and then at most one header. A row with a bad count is neither."""
        is_row = _matches(lines, f"(?:{self.pattern})|(?:{_SPOILT_ROW})")
        follows_header = np.append(False, _matches(lines, _HEADER))
        return int((np.append(is_row, True) | follows_header).argmax())

    def table(self, lines: Any, years: Years) -> Any:
        if self.pattern == _GOOGLE:
            return _google(lines, years)
        found = pc.extract_regex(lines, self.pattern)
        items = found.field("item")
        if re.search("comma|semicolon|quoted", self.name):
            inside = pc.replace_substring(pc.utf8_slice_codeunits(items, 1, -1), '""', '"')
            items = pc.if_else(pc.starts_with(items, '"'), inside, items)
        return _table(items, found.field("count").cast(pa.int64()).to_numpy())


def _google(lines: Any, years: Years) -> Any:
    """Version 2 has one year to a line and version 3 many, as year, matches and volumes."""
    halves = pc.split_pattern(lines, "\t", max_splits=1)
    runs = pc.run_end_encode(pc.list_element(halves, 0), run_end_type=pa.int64())
    run = np.repeat(np.arange(len(runs.values)), np.diff(runs.run_ends.to_numpy(), prepend=0))
    is_word = ~_matches(runs.values, _TAGGED)
    numbers = pc.list_element(halves, 1).filter(is_word[run])
    fields = pc.split_pattern(pc.replace_substring(numbers, ",", "\t"), "\t")
    year, matches, _ = fields.flatten().cast(pa.int64()).to_numpy().reshape(-1, 3).T
    if years:
        matches = matches * ((years[0] <= year) & (year <= years[1]))
    owner = np.repeat(run[is_word[run]], fields.value_lengths().to_numpy() // 3)
    totals = np.bincount(owner, matches, len(is_word)).astype(np.float64)
    return _table(runs.values.filter(totals > 0), totals[totals > 0])
