"""The results DataFrame, one row for each estimate."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, get_args

import msgspec
import numpy as np

from entrolab.errors import EntrolabError
from entrolab.records.rows import FIXED_COLUMNS, N_ALWAYS_PRESENT, Row

if TYPE_CHECKING:
    import pandas as pd

_DTYPES = {bool: "boolean", int: "Int64", float: "float64", str: "string"}
_FIXED_DTYPES = {
    field.name: _DTYPES.get(get_args(field.type)[0] if field.default is None else str, "string")
    for field in msgspec.structs.fields(Row)
}


def _dtype(values: list[Any]) -> str:
    types = set(map(type, values)) - {type(None)}
    if types == {int} and any(abs(value) >> 63 for value in values if value):
        return "string"
    if len(types) == 1:
        return _DTYPES.get(types.pop(), "string")
    return "float64" if types <= {int, float} else "string"


def to_frame(rows: Sequence[Row]) -> "pd.DataFrame":
    import pandas as pd

    extras = sorted(set().union(*(row.extra for row in rows)))
    cells = np.empty((len(rows), len(FIXED_COLUMNS) + len(extras)), object)
    for i, row in enumerate(rows):
        cells[i] = (*msgspec.structs.astuple(row)[:-1], *map(row.extra.get, extras))
    columns = {}
    for i, name in enumerate([*FIXED_COLUMNS, *extras]):
        values = cells[:, i].tolist()
        if i < N_ALWAYS_PRESENT or values.count(None) < len(values):
            dtype = _FIXED_DTYPES[name] if name in FIXED_COLUMNS else _dtype(values)
            columns[name] = pd.Series(values, dtype=dtype)
    return pd.DataFrame(columns)


def typed_rows(results: "pd.DataFrame | pd.Series[Any]") -> list[Row]:
    """Return a DataFrame's rows, or the one that a Series is, checked against their types."""
    import pandas as pd

    frame: Any = pd.DataFrame([results]) if isinstance(results, pd.Series) else results
    rows = []
    for cells in frame.astype(object).where(frame.notna(), None).to_dict("records"):
        extra = {str(name): value for name, value in cells.items() if value is not None}
        fixed = {name: extra.pop(name) for name in FIXED_COLUMNS if name in extra}
        try:
            rows.append(msgspec.convert(fixed | {"extra": extra}, Row, strict=False))
        except msgspec.ValidationError as error:
            raise EntrolabError(f"These are not rows of results: {error}.") from None
    return rows
