"""Records as flat rows, one for each estimate. The command's own table needs no more than this."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from entrolab.analysis.conversions import perplexity
from entrolab.columns import require_types
from entrolab.errors import EntrolabError
from entrolab.records import DAMAGE, SUFFIX, UNSAVED, Record, damaged, read_record, to_json
from entrolab.shards import merge_shards, n_shards, sibling_paths

Row = dict[str, Any]
"""A value that does not apply is None or absent."""

_NESTED = (list, dict)
_SIZES = {"bits_per_byte": "n_bytes", "bits_per_char": "n_chars", "bits_per_word": "n_words"}
_FROM_ESTIMATE = (
    "kind",
    "model",
    "unit",
    "order",
    "bits",
    "side_bits",
    "n_units",
    "ci_low",
    "ci_high",
)


def _flat(values: dict[str, Any]) -> Row:
    return {
        name: to_json(value).decode() if type(value) in _NESTED else value
        for name, value in values.items()
        if value is not None
    }


def rates(row: Row) -> Row:
    """Sums divided once. A text without spaces between its words has no rate by the word."""
    if (bits := row["bits"]) is None:
        return {}
    found = {rate: bits / row[size] for rate, size in _SIZES.items() if row[size]}
    if row.get("unspaced") or "entropy_rate" in row:
        found.pop("bits_per_word", None)
    if "entropy_rate" in row:
        found["excess_bits_per_char"] = found["bits_per_char"] - row["entropy_rate"]
    if "bits_per_word" in found:
        found["word_perplexity"] = perplexity(found["bits_per_word"])
    if row["n_units"]:
        found["bits_per_unit"] = (bits - row["side_bits"]) / row["n_units"]
        found["perplexity"] = perplexity(found["bits_per_unit"])
    return found


def rows_of(record: Record) -> list[Row]:
    inputs = record["inputs"]
    settings = _flat(inputs["settings"])
    job = {name: record[name] for name in ("corpus", "split", "status", "signature", "seconds")}
    job |= {"alphabet": inputs["alphabet"], "estimator": inputs["estimator"]}
    job["record"] = record.get("path")
    if record["status"] != "ok":
        require_types(row := {**settings, **job, "error": record["error"]})
        return [row]
    job |= record["training"] | {"setting_names": " ".join([*inputs["settings"], "train_fraction"])}
    job |= (record.get("known_source") or {}) | {"unspaced": bool(record.get("unspaced"))}
    job |= {name: sum(sizes) for name, sizes in record["blocks"].items()}
    job |= {"text_sha256": inputs["texts"][record["split"]], "unk_replaced": record["unk_replaced"]}
    job |= {f"{name}_sha256": v for name, v in inputs["texts"].items() if name != record["split"]}
    job |= {f"{name}_fingerprint": value for name, value in inputs["fingerprints"].items()}
    rows = []
    for estimate in record["estimates"]:
        details = _flat(estimate["details"] | {"by_context": estimate["by_context"]})
        row = {**settings, **details, **job}
        for name in _FROM_ESTIMATE:
            row[name] = estimate[name]
        require_types(row)
        row.update(rates(row))
        rows.append(row)
    return rows


def record_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise EntrolabError(f"There is no results folder at {folder}.")
    return sorted(folder.absolute().rglob(f"*{SUFFIX}"), key=str)


def read_rows(paths: Iterable[Path]) -> list[Row]:
    """The rows of these records. One that cannot be read is named in a warning and left out."""
    rows, shards = [], []
    for path in paths:
        try:
            record = read_record(path) | {"path": str(path)}
            found = rows_of(record)
            if n_shards(record) > 1:
                shards.append(record)
            else:
                rows += found
        except EntrolabError as error:
            warnings.warn(str(error), stacklevel=3)
        except DAMAGE:
            warnings.warn(str(damaged(path)), stacklevel=3)
    return rows + [row for record in merge_shards(shards) for row in rows_of(record)]


def rows_with_siblings(records: dict[Path, Record]) -> list[Row]:
    """The rows of jobs that have just run. A shard is merged with the others in its folder."""
    rows: list[Row] = []
    siblings: dict[Path, None] = {}
    for path, record in records.items():
        if n_shards(record) == 1:
            rows += rows_of(record | {"path": str(path)})
        elif path not in siblings:
            siblings |= dict.fromkeys(sibling_paths(path.parent, record))
    return rows + read_rows(filter(Path.exists, siblings))


def record_of(row: Any) -> Record:
    """The record that a row came from, with its shards merged."""
    if not isinstance(file := row.get("record"), str):
        if row.get("signature") not in UNSAVED:
            raise EntrolabError(f"The {row['estimator']} row has no record. Use load_results.")
        return UNSAVED[row["signature"]]
    record = read_record(Path(file))
    if n_shards(record) > 1:
        paths = filter(Path.exists, sibling_paths(Path(file).parent, record))
        [record] = merge_shards(map(read_record, paths))
    return record
