"""Saving a DataFrame of spans, words or documents."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from entrolab.runtime.atomic import write_atomically

if TYPE_CHECKING:
    import pandas as pd


def save_frame(frame: "pd.DataFrame", path: str | os.PathLike[str]) -> None:
    with write_atomically(Path(path).expanduser()) as file:
        frame.to_parquet(file, index=False)
