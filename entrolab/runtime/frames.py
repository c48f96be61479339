"""Saving a DataFrame of spans, words or documents."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from entrolab.errors import require_choice
from entrolab.runtime.atomic import write_atomically

if TYPE_CHECKING:
    import pandas as pd

FRAME_FORMATS = (".parquet", ".csv", ".tsv", ".jsonl")


def require_frame_format(path: Path) -> None:
    require_choice("The output's suffix", path.suffix.lower(), FRAME_FORMATS)


def save_frame(frame: "pd.DataFrame", path: str | os.PathLike[str]) -> None:
    """Save it in the format that the suffix names, or else as Parquet."""
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    with write_atomically(path) as file:
        if suffix == ".jsonl":
            rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
            file.write(msgspec.json.Encoder(enc_hook=str).encode_lines(rows))
            return
        frame = frame.assign(**{str(name): _of_one_type(frame[name]) for name in frame})
        if suffix in (".csv", ".tsv"):
            write_sheet(frame, file, "\t" if suffix == ".tsv" else ",")
        else:
            frame.to_parquet(file, index=False)


def write_sheet(frame: "pd.DataFrame", file: Any, delimiter: str = ",") -> None:
    """Write CSV in which no text is a formula."""
    safe = frame.rename(columns=_not_a_formula)
    for name in map(str, safe.select_dtypes(["string", "object"]).columns):
        safe[name] = safe[name].map(_not_a_formula, na_action="ignore")
    safe.to_csv(file, sep=delimiter, index=False, lineterminator="\n")


def _not_a_formula(value: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula. A lone sign is none."""
    text = value.strip() if isinstance(value, str) else ""
    return f"'{value}" if len(text) > 1 and text[0] in "=+-@" else value


def _of_one_type(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """A field whose values are nested or of mixed types is saved as text, with those in JSON."""
    from pandas.api.types import infer_dtype

    if infer_dtype(column) not in ("mixed", "mixed-integer", "unknown-array"):
        return column
    encode = msgspec.json.Encoder(enc_hook=str).encode
    return column.map(lambda v: v if isinstance(v, str) else encode(v).decode(), na_action="ignore")
