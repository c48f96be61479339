"""The spans of a job, as the store keeps them: offsets and bits, without the text."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from entrolab.corpora.text import Text
from entrolab.estimator import Estimate, Spans
from entrolab.records.parquet import read_arrays, write_arrays
from entrolab.records.schema import Result

SUFFIX = ".spans.parquet"
WORD_SUFFIX = ".word_spans.parquet"
_COLUMN = "columns."


def write_spans(path: Path, estimates: Sequence[Estimate]) -> None:
    every = [estimate.spans for estimate in estimates if estimate.spans is not None]
    side_bits = (np.zeros(len(s.ends)) if s.side_bits is None else s.side_bits for s in every)
    arrays = {
        "estimate": np.repeat(np.arange(len(every)), [len(spans.ends) for spans in every]),
        "end": np.concatenate([spans.ends for spans in every]),
        "bits": np.concatenate([spans.bits for spans in every]),
        "side_bits": np.concatenate(list(side_bits)),
    }
    for name in dict.fromkeys(name for spans in every for name in spans.columns):
        values = (spans.columns.get(name, spans.bits * np.nan) for spans in every)
        arrays[_COLUMN + name] = np.concatenate(list(values))
    described = [
        Result(
            kind=e.kind,
            unit=e.unit,
            n_units=int(e.n_units),
            bits=e.bits,
            model=e.model,
            order=e.order,
        )
        for e in estimates
    ]
    write_arrays(path, arrays, described)


def read_spans(path: Path, text: Text) -> list[Estimate] | None:
    if (found := read_arrays(path, list[Result])) is None:
        return None
    arrays, described = found
    estimates = []
    for number, result in enumerate(described):
        own = arrays["estimate"] == number
        columns = {k.removeprefix(_COLUMN): v[own] for k, v in arrays.items() if _COLUMN in k}
        ends, bits, side_bits = (arrays[name][own] for name in ("end", "bits", "side_bits"))
        spans = Spans(text, ends, bits, side_bits, columns)
        estimates.append(
            Estimate(
                result.kind, result.unit, result.n_units, spans, None, result.order, result.model
            )
        )
    return estimates
