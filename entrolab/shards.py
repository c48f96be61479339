"""Merging the records of a job that was split across workers.

A shard's record has the settings `shard` and `shards`, and the costs of its own part of the text.
"""

from collections import defaultdict
from collections.abc import Iterable
from operator import index
from pathlib import Path
from typing import Any

import numpy as np

from entrolab.analysis.intervals import rate_interval
from entrolab.records import Record, digest, record_path

MAX_SHARDS = 10_000


def n_shards(record: Record) -> int:
    settings = record["inputs"]["settings"]
    if record["status"] != "ok" or "shard" not in settings:
        return 1
    if not 0 <= index(settings["shard"]) < index(settings["shards"]) <= MAX_SHARDS:
        raise ValueError("There is no such shard.")
    return settings["shards"]


def _inputs(record: Record, **settings: int) -> dict[str, Any]:
    return record["inputs"] | {"settings": record["inputs"]["settings"] | settings}


def sibling_paths(folder: Path, record: Record) -> list[Path]:
    """Where the records of all the shards of this one's job are, or will be."""
    labels = [record["corpus"], record["inputs"]["alphabet"], record["inputs"]["estimator"]]
    signatures = (digest(_inputs(record, shard=i)) for i in range(n_shards(record)))
    return [record_path(folder, labels, signature) for signature in signatures]


def merge_shards(records: Iterable[Record]) -> list[Record]:
    """One record for each set: that of the unsharded job, or an `incomplete` one."""
    sets: dict[tuple[str, str], dict[int, Record]] = defaultdict(dict)
    whole = []
    for record in records:
        if n_shards(record) == 1:
            whole.append(record)
            continue
        job = record["corpus"], digest(_inputs(record, shard=0))
        sets[job][record["inputs"]["settings"]["shard"]] = record
    return whole + [_merged(shards) for shards in sets.values()]


def _merged(shards: dict[int, Record]) -> Record:
    records = [shards[i] for i in sorted(shards)]
    inputs = _inputs(records[0], shard=0, shards=1)
    seconds = sum(record["seconds"] for record in records)
    whole: Record = records[0] | {"inputs": inputs, "signature": digest(inputs), "seconds": seconds}
    total = n_shards(records[0])
    if missing := [str(i) for i in range(total) if i not in shards]:
        listed = ", ".join(missing[:10]) + ", …" * (len(missing) > 10)
        error = f"{len(shards)} of {total} shards are here. Still to run: shard {listed}."
        return whole | {"status": "incomplete", "error": error}
    parts = zip(*(record["estimates"] for record in records), strict=True)
    return whole | {"estimates": [_summed(same, whole["blocks"]["n_chars"]) for same in parts]}


def _summed(parts: tuple[dict[str, Any], ...], n_chars: list[int]) -> dict[str, Any]:
    whole = parts[0] | {n: sum(p[n] for p in parts) for n in ("bits", "side_bits", "n_units")}
    if whole["by_context"] is not None:
        whole["by_context"] = np.sum([part["by_context"] for part in parts], axis=0).tolist()
    if whole["block_bits"] is not None:
        block_bits = np.sum([part["block_bits"] for part in parts], axis=0)
        low, high = rate_interval(block_bits, np.array(n_chars))
        whole |= {"block_bits": block_bits.tolist(), "ci_low": low, "ci_high": high}
    return whole
