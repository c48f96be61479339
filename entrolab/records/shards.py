"""Merging the records of a job that was split across workers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from entrolab.analysis.intervals import rate_interval
from entrolab.records.schema import Failure, Record, Result, ScoredText
from entrolab.records.store import Stored


def shard_sets(stored: Iterable[Stored]) -> list[list[Stored]]:
    """Return each whole record alone, and the shards of each job together and in order."""
    sets: dict[object, dict[int, Stored]] = defaultdict(dict)
    for position, one in enumerate(stored):
        record, shard = one.record, one.record.shard
        job = (record.corpus, record.signature, record.file_key, shard.total) if shard else position
        sets[job][shard.number if shard else 0] = one
    return [[shards[number] for number in sorted(shards)] for shards in sets.values()]


def merged(shards: Sequence[Stored]) -> Stored:
    """Return the record of the unsharded job, or an `incomplete` one."""
    first, path = shards[0]
    if first.shard is None:
        return shards[0]
    records = [one.record for one in shards]
    config = replace(first.config, estimator=first.config.estimator | {"shard": 0, "shards": 1})
    whole = replace(first, shard=None, config=config, seconds=sum(r.seconds for r in records))
    if any(record.status == "superseded" for record in records):
        whole = replace(whole, status="superseded")
    present = {record.shard.number for record in records if record.shard}
    if missing := [str(i) for i in range(first.shard.total) if i not in present]:
        listed = ", ".join(missing[:10]) + ", …" * (len(missing) > 10)
        found = f"{len(present)} of {first.shard.total} shards are here"
        failure = Failure(f"{found}. Still to run: shard {listed}.")
        status = "incomplete" if whole.status == "ok" else whole.status
        return Stored(replace(whole, status=status, estimates=[], failure=failure), path)
    parts = zip(*(record.estimates for record in records), strict=True)
    return Stored(replace(whole, estimates=[_summed(same, whole) for same in parts]), path)


def _summed(parts: Sequence[Result], record: Record) -> Result:
    whole = replace(
        parts[0],
        bits=sum(part.bits or 0.0 for part in parts),
        side_bits=sum(part.side_bits for part in parts),
        n_units=sum(part.n_units for part in parts),
    )
    if whole.by_context is not None:
        by_context = np.array([part.by_context for part in parts]).sum(axis=0)
        whole = replace(whole, by_context=by_context.tolist())
    if whole.block_bits is not None:
        block_bits = np.array([part.block_bits for part in parts]).sum(axis=0)
        whole = replace(whole, block_bits=block_bits.tolist())
    return with_interval(whole, record.text)


def with_interval(result: Result, text: ScoredText | None) -> Result:
    """Return the result with the interval that its blocks give, if it has any."""
    if result.block_bits is None or text is None or text.blocks is None:
        return result
    interval = rate_interval(np.array(result.block_bits), np.array(text.blocks.n_chars))
    return replace(result, interval=interval)
