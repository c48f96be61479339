"""Rows that lie on a curve, and a row for the limit that the curve falls towards."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from entrolab.analysis.fits import FEWEST_POINTS, FORMS, fit_limit
from entrolab.errors import EntrolabError, require_choice
from entrolab.estimator import BOUNDS
from entrolab.records.frame import to_frame, typed_rows
from entrolab.records.rows import FIXED_COLUMNS, Row, grouped, record_rows
from entrolab.records.schema import Config, Inputs, Presentation, Record, Result, ScoredText, Sizes
from entrolab.records.store import Store, Stored
from entrolab.runtime.digests import digest
from entrolab.runtime.provenance import provenance

if TYPE_CHECKING:
    import pandas as pd

AGAINST = {"training_size": "n_train_bytes", "context": "context_units"}
LEAST_SHARE_OF_LOWEST_ROW = 0.05
"""If a limit below this share of the lowest row fits too, then almost any limit does."""
_SAME_ALONG_ANY_CURVE = (
    *("corpus", "alphabet", "text_sha256", "kind"),
    *("estimator", "estimator_class", "revision", "model", "unit"),
)


def extrapolate(
    results: "pd.DataFrame",
    against: str = "training_size",
    form: str = "power",
    results_dir: str | os.PathLike[str] | None = None,
) -> "pd.DataFrame":
    """Return an `extrapolated` row for each curve of bits in these results.

    Its interval holds if the form does. With `results_dir` it is saved there, in place of any
    earlier fit of the same curve.
    """
    store = None if results_dir is None else Store.at(results_dir)
    return to_frame(extrapolated_rows(typed_rows(results), against, form, store))


def extrapolated_rows(
    rows: Sequence[Row], against: str, form: str, store: Store | None
) -> list[Row]:
    require_choice("against", against, AGAINST)
    require_choice("form", form, FORMS)
    found = []
    for key, curve in curves(rows, against):
        if len(curve) >= FEWEST_POINTS:
            record = _fit_record(key, curve, against, form)
            found += record_rows(Stored(record) if store is None else _save(record, store))
    if not found:
        sweep = "corpus.train_fraction" if against == "training_size" else "the order or the window"
        raise EntrolabError(
            f"A fit needs {FEWEST_POINTS} rows on one text that differ only in "
            f"{against.replace('_', ' ')}. Sweep {sweep}."
        )
    return found


def curves(rows: Sequence[Row], against: str) -> Iterator[tuple[str, list[Row]]]:
    """Yield each curve's rows in rising order of x, with a digest of what they have in common."""
    x = AGAINST[against]
    by_key: dict[str, list[Row]] = {}
    for row in rows:
        if row.status == "ok" and row.get(x) and row.bits and _is_on_a_curve(row):
            names = [*_SAME_ALONG_ANY_CURVE, *_fixed_settings(row, against), *row.digest_names]
            fixed = {name: row.get(name) for name in names}
            if against == "training_size":
                fixed.pop("train_sha256", None)
            by_key.setdefault(digest(fixed), []).append(row)
    for key, same in by_key.items():
        sources = _by_training_text(same) if against == "training_size" else {None: same}
        for source, curve in sources.items():
            points = {row.get(x): row for row in curve}
            yield digest([key, source]), [points[value] for value in sorted(points)]


def _is_on_a_curve(row: Row) -> bool:
    """An undersampled F_N falls towards 0, whatever the source."""
    return row.kind in (*BOUNDS, "cross_validated", "pretrained") or row.undersampled is False


def _fixed_settings(row: Row, against: str) -> list[str]:
    varying = (
        ("order", *row.declared.context_settings) if against == "context" else ("train_fraction",)
    )
    return [name for name in ("order", *row.settings) if name not in varying]


def _by_training_text(rows: list[Row]) -> dict[str | None, list[Row]]:
    """Fractions of one text make a curve. Texts that were each used once make one together."""
    found: dict[str | None, list[Row]] = {}
    sizes: list[tuple[float, float]] = []

    def source_of(row: Row) -> str:
        if row.train_source_sha256 or not (row.n_train_bytes and row.train_fraction):
            return row.train_source_sha256 or ""
        # Format 1 has no digest of the uncut text, but its size follows to within a character.
        size, error = row.n_train_bytes / row.train_fraction, 4 / row.train_fraction
        near = (known for known, known_error in sizes if abs(known - size) <= error + known_error)
        sizes.append((size := next(near, size), error))
        return f"{size:.0f} bytes"

    largest_first = sorted(rows, key=lambda row: -(row.train_fraction or 0))
    sourced = [replace(row, train_source_sha256=source_of(row)) for row in largest_first]
    for (source,), same in grouped(sourced, ["train_source_sha256"]).items():
        is_swept = len({row.n_train_bytes for row in same}) > 1
        found.setdefault(source if is_swept else None, []).extend(same)
    return found


def _fit_record(key: str, curve: list[Row], against: str, form: str) -> Record:
    x = np.array([row.get(AGAINST[against]) for row in curve], float)
    y = np.array([row.bits_per_char for row in curve], float)
    fit, last = fit_limit(x, y, form), curve[-1]
    # Another sample of text would move the whole curve, which the fit's own errors cannot show.
    margin = last.ci_high - y[-1] if last.ci_high else 0.0
    name, split = " ".join(filter(None, [last.estimator, last.model])), last.split or "test"
    texts = {n.removesuffix("_sha256"): last.get(n) for n in last.digest_names if "_sha256" in n}
    inputs = Inputs(
        estimator="extrapolation",
        settings={"against": against, "form": form},
        fingerprints={"curve": digest([x.tolist(), y.tolist(), name])},
        texts=texts | {split: last.get("text_sha256")},
        alphabet=last.alphabet,
    )
    labels = (last.label_names or "").split()
    fixed = _fixed_settings(last, against)
    own = [n for n in fixed if n not in (*FIXED_COLUMNS, *labels) and "." not in n]
    result = Result(
        kind="extrapolated",
        unit=last.unit or "char",
        n_units=last.n_units or 0,
        bits=fit.limit * (last.n_chars or 0),
        model=name,
        order=last.order if "order" in fixed else None,
        interval=(
            max(0.0, fit.limit - math.hypot(fit.limit - fit.low, margin)),
            fit.limit + math.hypot(fit.high - fit.limit, margin),
        ),
        details={
            "n_points": len(curve),
            "beta": fit.beta,
            "scale": fit.scale,
            "fitted_to": f"{last.signature} {last.order}",
        },
    )
    if fit.low < LEAST_SHARE_OF_LOWEST_ROW * y.min():
        note = (
            f"The data do not determine the {form} limit of {name}: the curve has not levelled off."
        )
        undetermined = {"n_points": len(curve)}
        result = replace(
            result,
            bits=None,
            interval=None,
            details=undetermined,
            presentation=Presentation(notes=(note,)),
        )
    return Record(
        signature=digest(inputs),
        corpus=last.corpus,
        split=split,
        inputs=inputs,
        config=Config(
            {name.removeprefix("corpus."): last.get(name) for name in last.corpus_settings},
            inputs.settings | {name: last.get(name) for name in own if name not in inputs.settings},
        ),
        labels={name.removeprefix("labels."): last.get(name) for name in labels},
        file_key=digest([key, against, form]),
        job_key=last.job_key and digest([last.job_key, result.order, name, against, form]),
        launched=time.time(),
        text=ScoredText(
            sizes=Sizes(last.n_bytes or 0, last.n_chars or 0, last.n_words or 0),
            unk_replaced=bool(last.unk_replaced),
            unspaced=bool(last.unspaced),
            entropy_rate=last.entropy_rate,
            sample_size=last.sample_size,
        ),
        estimates=[result],
        provenance=provenance(1),
    )


def _save(record: Record, store: Store) -> Stored:
    """A fit of the same points in format 1 is replaced too."""
    same = (
        path.name
        for other, path in store.neighbours(record)
        if other.schema_version == 1
        and other.inputs.fingerprints == record.inputs.fingerprints
        and other.inputs.settings.items() >= record.inputs.settings.items()
    )
    earlier = store.read_intact(store.path(record))
    return store.save(replace(record, replaces=next(same, earlier and earlier.replaces)))
