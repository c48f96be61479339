"""A job's totals by document, from which any group of documents gets its rate and interval."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from entrolab.arrays import Floats, Ints
from entrolab.corpora.text import Text
from entrolab.estimator import Estimate
from entrolab.records.parquet import read_arrays, write_arrays

SUFFIX = ".documents.parquet"
LONGEST_FIELD_VALUE = 120
_SIZES = ("n_bytes", "n_chars", "n_words")
_COSTS = ("bits", "side_bits", "n_units")


@dataclass(frozen=True, eq=False)
class DocumentTotals:
    """Arrays with a column for each piece, as `corpora.blocks` cuts the documents."""

    document: Ints
    sizes: Ints
    """Rows of bytes, characters and words."""
    costs: dict[int, Floats] = field(default_factory=dict)
    """By the estimate's place in the record: rows of bits, side bits and units."""
    fields: dict[str, list[Any]] = field(default_factory=dict)
    """A value for each document."""

    def add(self, number: int, estimate: Estimate) -> None:
        """Total an estimate's costs by piece. A span belongs to the piece in which it ends."""
        n_bytes = self.sizes[0]
        if (spans := estimate.spans) is not None:
            firsts = np.searchsorted(spans.ends, np.cumsum(n_bytes) - n_bytes, "right")
            firsts[0] = 0
            n_spans = np.diff(firsts, append=len(spans.ends))
            costs = np.zeros((3, len(n_bytes)))
            for row, values in enumerate((spans.bits, spans.side_bits)):
                if values is not None:
                    costs[row, n_spans > 0] = np.add.reduceat(values, firsts[n_spans > 0])
            costs[2] = n_bytes if estimate.unit == "byte" else n_spans
            self.costs[number] = costs
        elif estimate.document_bits is not None:
            bits_per_byte = estimate.document_bits / np.bincount(self.document, n_bytes)
            bits = bits_per_byte[self.document] * n_bytes
            self.costs[number] = np.stack([bits, np.zeros(len(bits)), n_bytes])

    def write(self, path: Path, positions: Ints) -> None:
        """The file numbers the documents by their `positions` among the user's rows."""
        sizes = dict(zip(_SIZES, self.sizes, strict=True))
        arrays = {"document": positions[self.document], **sizes}
        for number, costs in self.costs.items():
            arrays |= {f"{name}_{number}": row for name, row in zip(_COSTS, costs, strict=True)}
        levels = {}
        for name, values in self.fields.items():
            levels[name], codes = field_levels(values)
            arrays[f"field_{name}"] = codes[self.document]
        write_arrays(path, arrays, levels)

    @classmethod
    def read(cls, path: Path) -> "DocumentTotals | None":
        if (found := read_arrays(path, dict[str, list[Any]])) is None:
            return None
        arrays, levels = found
        _, firsts, document = np.unique(arrays["document"], return_index=True, return_inverse=True)
        numbers = [int(name.removeprefix("bits_")) for name in arrays if name.startswith("bits_")]
        return cls(
            document,
            np.stack([arrays[name] for name in _SIZES]),
            {n: np.stack([arrays[f"{name}_{n}"] for name in _COSTS]) for n in numbers},
            {
                name: [v[code] for code in arrays[f"field_{name}"][firsts]]
                for name, v in levels.items()
            },
        )

    @classmethod
    def of_shards(cls, shards: Sequence["DocumentTotals"]) -> "DocumentTotals":
        """Every shard has all the spans, and the bits of its own."""
        costs = {number: own.copy() for number, own in shards[0].costs.items()}
        for shard in shards[1:]:
            for number, own in costs.items():
                own[:2] += shard.costs[number][:2]
        return replace(shards[0], costs=costs)


def beside(record_path: Path) -> Path:
    return record_path.with_name(record_path.name.removesuffix(".record.json") + SUFFIX)


def totals_of_record(record_path: Path) -> DocumentTotals | None:
    """Return the totals beside a record. Those of a shard are summed with its job's others."""
    shard = re.fullmatch(r"(.*)-\d+of(\d+)\.record\.json", record_path.name)
    if shard is None:
        return DocumentTotals.read(beside(record_path))
    names = (f"{shard[1]}-{number}of{shard[2]}{SUFFIX}" for number in range(int(shard[2])))
    shards = [
        totals for name in names if (totals := DocumentTotals.read(record_path.with_name(name)))
    ]
    return DocumentTotals.of_shards(shards) if len(shards) == int(shard[2]) else None


def fields_digest(text: Text) -> str | None:
    if text.n_documents == 1 and not text.metadata:
        return None
    return hashlib.sha256(_ENCODE(dict(text.metadata)) + text.positions.tobytes()).hexdigest()


def field_levels(values: Sequence[Any]) -> tuple[list[Any], Ints]:
    """Return a field's distinct values in JSON's types, and each document's index among them."""
    numbers: dict[bytes, int] = {}
    codes = [numbers.setdefault(_ENCODE(value), len(numbers)) for value in values]
    return [msgspec.json.decode(level) for level in numbers], np.array(codes, np.int64)


def _scalar(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


_ENCODE = msgspec.json.Encoder(enc_hook=_scalar).encode


def storable_fields(text: Text) -> dict[str, list[Any]]:
    """Return the fields that classify the documents, and none that may hold their text."""
    return {
        name: list(values)
        for name, values in text.metadata.items()
        if name == "file" or not _may_be_text(values, text)
    }


def _may_be_text(values: Sequence[Any], text: Text) -> bool:
    """A column of prose has long values, or phrases that seldom repeat. A copy repeats the text."""
    if any(isinstance(value, list | dict | bytes | np.ndarray) for value in values):
        return True
    strings = [value for value in values if isinstance(value, str)]
    distinct = set(strings)
    if max(map(len, distinct), default=0) > LONGEST_FIELD_VALUE:
        return True
    if 2 * len(distinct) <= len(strings) or not strings:
        return False
    n_phrases = sum(
        value.count(" ") >= 2 or len(value.encode()) >= len(value) + 20 for value in distinct
    )
    pairs = zip(values, text.documents(), strict=False)
    n_copies = sum(str(value).encode() == document for value, document in pairs)
    return 2 * max(n_phrases, n_copies) > len(distinct)
