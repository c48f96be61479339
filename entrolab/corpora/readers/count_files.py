"""Reading count tables a block at a time: Google Books n-grams, and plain items with counts."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from entrolab.arrays import Ints
from entrolab.corpora.readers.count_layouts import BLANK, layout_of, matches
from entrolab.corpora.readers.opening import Location, Member, members, pieces
from entrolab.errors import EntrolabError
from entrolab.runtime.context import Context
from entrolab.runtime.machine import require_memory

BLOCK_BYTES = 1 << 22
LONGEST_LINE_BYTES = 1 << 20
MAX_TOTAL = 1 << 50  # Sums of counts, and of their letters, stay exact in float64.

_TOTAL = r"(?i)^(?:grand )?(?:total|sum):?$"
# Tagged rows count the same words again. The sentence markers are not words.
_TAGGED = (
    r"_(?:NOUN|VERB|ADJ|ADV|PRON|DET|ADP|NUM|CONJ|PRT|X|\.)_?(?: |$)|_(?:START|END|ROOT)_|\S=>\S"
)

Years = tuple[int, int] | None


@dataclass(frozen=True)
class Wanted:
    """What to read from a table, and how."""

    years: Years
    encoding: str
    column: str | int | None
    count_column: str | int | None


def read_counts(path: Location, wanted: Wanted) -> tuple[Any, Ints]:
    """Return the distinct items in order, and their totals. Memory grows only with those."""
    files, context = path.files(), Context()
    inner = Context(max(1, context.threads // len(files)))

    def read(file: Location) -> Any:
        tables = [_table(pa.array([], pa.large_string()), np.zeros(0))]
        for member in members(file):
            for table in _tables(member, wanted, inner):
                tables.append(table)
                if sum(map(len, tables[1:])) > max(1 << 22, len(tables[0])):
                    tables = [_summed(tables, path)]
        return _summed(tables, path)

    table = _summed(context.map(read, files), path).sort_by("item")
    counts = table["count"].to_numpy()
    if not counts.sum():
        raise EntrolabError(f"{path} holds no counts{' for those years' if wanted.years else ''}.")
    if counts.sum() > MAX_TOTAL:
        raise EntrolabError(f"The counts in {path} add up to over {MAX_TOTAL:.1e}, the limit.")
    if 2 * counts.max() == counts.sum() and matches(table["item"], _TOTAL)[counts.argmax()]:
        raise EntrolabError(f"{path} has a row with the total of the others. Delete that row.")
    return table["item"].combine_chunks().filter(counts > 0), counts[counts > 0].astype(np.int64)


def characters(strings: Any) -> Any:
    """Return each string's list of characters. An empty string gives one empty character."""
    strings = pc.replace_substring_regex(strings, r"(?s)(.)", "\\1\n")
    return pc.split_pattern(pc.utf8_rtrim(strings, "\n"), "\n")


def _table(items: Any, counts: Any) -> Any:
    return pa.table({"item": items, "count": pa.array(counts, pa.float64())})


def _summed(tables: list[Any], path: Location) -> Any:
    whole = pa.concat_tables(tables)
    require_memory(6 * whole.nbytes, f"Counting {path}", "Use fewer shards or fewer years.")
    coded = whole["item"].combine_chunks().dictionary_encode()
    return _table(
        coded.dictionary, np.bincount(coded.indices.to_numpy(), whole["count"].to_numpy())
    )


def _blocks(member: Member, encoding: str) -> Iterator[Any]:
    """Yield arrays of whole lines."""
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


def _tables(member: Member, wanted: Wanted, context: Context) -> Iterator[Any]:
    blocks, n_before = _blocks(member, wanted.encoding), 0
    for lines in blocks:
        if not matches(lines, BLANK).all():
            break
        n_before += len(lines)
    else:
        return
    layout = layout_of(lines, member.label, wanted.column, wanted.count_column)
    if wanted.years and not layout.is_google:
        raise EntrolabError(f"{member.label} has no years. Leave out corpus.years.")
    n_headings = layout.n_headings

    def parse(block: tuple[int, Any]) -> Any:
        first, lines = block
        if len(others := np.flatnonzero(~(fits := matches(lines, layout.pattern)))):
            if len(wrong := others[~matches(lines.take(others), BLANK)]):
                raise EntrolabError(
                    f"Line {first + wrong[0] + 1} of {member.label} is not {layout.name}: "
                    f"{lines[wrong[0]].as_py()!r:.60}. A count is digits alone."
                )
            lines = lines.filter(fits)
        return _google(lines, wanted.years) if layout.is_google else _table(*layout.read(lines))

    n_before, blocks = n_before + n_headings, chain([lines[n_headings:]], blocks)
    while batch := list(islice(blocks, 2 * context.threads)):
        *firsts, n_before = accumulate(map(len, batch), initial=n_before)
        yield from context.map(parse, zip(firsts, batch, strict=True))


def _google(lines: Any, years: Years) -> Any:
    """Version 2 has one year to a line and version 3 many, as year, matches and volumes."""
    halves = pc.split_pattern(lines, "\t", max_splits=1)
    runs = pc.run_end_encode(pc.list_element(halves, 0), run_end_type=pa.int64())
    run = np.repeat(np.arange(len(runs.values)), np.diff(runs.run_ends.to_numpy(), prepend=0))
    is_word = ~matches(runs.values, _TAGGED)
    numbers = pc.list_element(halves, 1).filter(is_word[run])
    fields = pc.split_pattern(pc.replace_substring(numbers, ",", "\t"), "\t")
    year, counts, _ = fields.flatten().cast(pa.int64()).to_numpy().reshape(-1, 3).T
    if years:
        counts = counts * ((years[0] <= year) & (year <= years[1]))
    owner = np.repeat(run[is_word[run]], fields.value_lengths().to_numpy() // 3)
    totals = np.bincount(owner, counts, len(is_word)).astype(np.float64)
    return _table(runs.values.filter(totals > 0), totals[totals > 0])
