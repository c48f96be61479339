"""Saving a DataFrame of spans, words or documents."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from entrolab.runtime.atomic import write_atomically

if TYPE_CHECKING:
    import pandas as pd


def save_frame(frame: "pd.DataFrame", path: str | os.PathLike[str]) -> None:
    with write_atomically(Path(path).expanduser()) as file:
        frame.assign(**{str(name): _of_one_type(frame[name]) for name in frame}).to_parquet(
            file, index=False
        )


def _of_one_type(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """A field whose values are nested or of mixed types is saved as text, with those in JSON."""
    from pandas.api.types import infer_dtype

    if infer_dtype(column) not in ("mixed", "mixed-integer", "unknown-array"):
        return column
    encode = msgspec.json.Encoder(enc_hook=str).encode
    return column.map(lambda v: v if isinstance(v, str) else encode(v).decode(), na_action="ignore")
