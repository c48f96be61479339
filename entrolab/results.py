"""The two ways to a results DataFrame: run a job, or read a folder."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from entrolab.analysis.groups import rows_by_field
from entrolab.corpora import Corpus, CountTable
from entrolab.estimator import Context, Estimator
from entrolab.jobs.completion import complete
from entrolab.jobs.job import Job
from entrolab.jobs.measurement import Measurement
from entrolab.records.frame import to_frame
from entrolab.records.rows import rows_of
from entrolab.records.store import Store, Stored

if TYPE_CHECKING:
    import pandas as pd


def estimate(
    corpus: Corpus | CountTable,
    estimator: Estimator,
    results_dir: str | os.PathLike[str] | None = None,
    force: bool = False,
    labels: Mapping[str, Any] | None = None,
) -> "pd.DataFrame":
    """Run one job and return its rows, with a column for each of the `labels`.

    With `results_dir` the record is saved there, and a job that is already there is not run again
    unless `force` is set.
    """
    job = Job.plan(corpus, estimator, labels)
    if results_dir is None:
        return to_frame(rows_of([Stored(Measurement(job).run(Context(), None))]))
    store = Store.at(results_dir)
    stored, _ = complete(job, store, Context(), force)
    return to_frame(rows_of(store.with_other_shards(stored)))


def load_results(
    folder: str | os.PathLike[str] = "results/runs", by: str | None = None
) -> "pd.DataFrame":
    """Return the rows of every record in a folder and its subfolders.

    With `by`, a field of the documents, each estimate has a row for each of its values.
    """
    rows = rows_of(Store.at(folder).load())
    return to_frame(rows if by is None else rows_by_field(rows, by))
