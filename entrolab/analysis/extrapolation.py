"""Rows that lie on a curve, and a row for the limit that the curve falls towards."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from entrolab.analysis.fits import FEWEST_POINTS, FORMS, fit_limit
from entrolab.errors import EntrolabError, require_choice
from entrolab.frame import to_frame, to_rows
from entrolab.records import Record, digest, record_path, write_record
from entrolab.reports.table import BOUNDS, differing_settings, grouped
from entrolab.rows import Row, record_of, rows_of
from entrolab.runtime.provenance import provenance

if TYPE_CHECKING:
    import pandas as pd

AGAINST = {  # The column that is x, and the settings that change with it.
    "training_size": ("n_train_bytes", ("train_fraction", "train_sha256", "sample_size")),
    "context": ("context_units", ("order", "window", "stride")),
}
_LABELS = ("corpus", "alphabet", "text_sha256", "kind", "estimator", "model", "unit")


def extrapolate(
    results: "pd.DataFrame",
    against: str = "training_size",
    form: str = "power",
    results_dir: str | os.PathLike[str] | None = None,
) -> "pd.DataFrame":
    """An `extrapolated` row for each curve of bits in these results.

    Its interval holds if the form does. With `results_dir` it is saved there, in place of any
    earlier fit of the same curve.
    """
    return to_frame(extrapolated_rows(to_rows(results), against, form, results_dir))


def extrapolated_rows(
    rows: list[Row], against: str, form: str, results_dir: str | os.PathLike[str] | None
) -> list[Row]:
    require_choice("against", against, AGAINST)
    require_choice("form", form, FORMS)
    x_name, varying = AGAINST[against]
    rows = [row for row in rows if row.get(x_name) and row.get("bits") and _is_on_a_curve(row)]
    settings = [n for n in ("order", *differing_settings(rows)) if n not in varying]
    found = []
    for key, same in grouped(rows, [*_LABELS, *settings]).items():
        points = sorted({row[x_name]: row for row in same}.items())
        if len(points) >= FEWEST_POINTS:
            record = _record([row for _, row in points], settings, against, form)
            if results_dir is not None:
                labels = [record["corpus"], record["inputs"]["alphabet"], "extrapolation"]
                own = digest([key[: len(_LABELS)], record["inputs"]["settings"]])
                path = record_path(Path(results_dir).expanduser().absolute(), labels, own)
                write_record(path, record)
                record["path"] = str(path)
            found += rows_of(record)
    if not found:
        sweep = "corpus.train_fraction" if against == "training_size" else "the order or the window"
        raise EntrolabError(
            f"A fit needs {FEWEST_POINTS} rows on one text that differ only in "
            f"{against.replace('_', ' ')}. Sweep {sweep}."
        )
    return found


def _is_on_a_curve(row: Row) -> bool:
    """An undersampled F_N falls towards 0, whatever the source."""
    return row["kind"] in (*BOUNDS, "pretrained") or row.get("undersampled") is False


def _record(curve: list[Row], settings: list[str], against: str, form: str) -> Record:
    x, y = (np.array([r[n] for r in curve], float) for n in (AGAINST[against][0], "bits_per_char"))
    fit, last = fit_limit(x, y, form), curve[-1]
    # Another sample of text would move the whole curve, which the fit's own errors cannot show.
    margin = last["ci_high"] - last["bits_per_char"] if last.get("ci_high") else 0.0
    name = " ".join(filter(None, [last["estimator"], last.get("model")]))
    own: dict[str, Any] = {n: last[n] for n in settings if last.get(n) is not None}
    source = record_of(last)
    inputs = source["inputs"] | {
        "estimator": "extrapolation",
        "revision": 1,
        "settings": {"against": against, "form": form, **own},
        "fingerprints": {"curve": digest([x, y, name])},
    }
    estimate = {
        **{n: last.get(n) for n in ("unit", "n_units")},
        **dict.fromkeys(["by_context", "block_bits"]),
        "kind": "extrapolated",
        "model": name,
        "order": own.get("order"),
        "bits": fit.limit * last["n_chars"],
        "side_bits": 0.0,
        "ci_low": max(0.0, fit.limit - math.hypot(fit.limit - fit.low, margin)),
        "ci_high": fit.limit + math.hypot(fit.high - fit.limit, margin),
        "details": {"n_points": len(curve), "beta": fit.beta, "scale": fit.scale},
        "files": [],
    }
    return source | {
        "signature": digest(inputs),
        "inputs": inputs,
        "training": {},
        "estimates": [estimate],
        "seconds": 0.0,
        "provenance": provenance(1),
    }
