"""The record of a job that failed. It may have no text or estimator, so its config stands in."""

import os
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from entrolab.corpora.loading import resolve_target
from entrolab.errors import EntrolabError, ReadError, first_line, printable, without_credentials
from entrolab.estimator import SPEED_ONLY
from entrolab.jobs.job import checked_labels
from entrolab.records.schema import Config, Failure, Inputs, Record
from entrolab.records.signature import fields_with, plain
from entrolab.records.store import Store
from entrolab.runtime.digests import digest, file_stem


def failure_header(config: Mapping[str, Any], corpus_name: str, estimator_name: str) -> Record:
    """Return the record to keep if the job of this config fails, without its `failure`."""
    corpus, estimator = plain(config["corpus"]), plain(config["estimator"])
    with suppress(Exception):  # The target may be what is wrong.
        for name in fields_with(resolve_target("estimator", config["estimator"]), SPEED_ONLY):
            estimator.pop(name, None)
    labels = {}
    with suppress(EntrolabError):
        labels = checked_labels(config.get("labels"))
    inputs = Inputs(estimator=estimator_name, alphabet=str(config["alphabet"]["name"]))
    signature = digest([corpus, estimator, inputs, labels])
    return Record(
        status="failed",
        signature=signature,
        corpus=printable(str(corpus.get("name") or Path(_file(corpus)).name or corpus_name)),
        split=printable(str(estimator.get("split", ""))),
        inputs=inputs,
        config=Config(corpus, estimator),
        labels=labels,
        file_key=signature,
    )


def _file(corpus: Mapping[str, Any]) -> str:
    return str(next(filter(None, map(corpus.get, ("path", "test", "valid", "train"))), ""))


def failed(header: Record, error: Exception, seconds: float) -> Record:
    """Return the header with the error's cause, and its traceback if it is not meant for users."""
    lines = without_credentials("".join(traceback.format_exception(error))).splitlines()
    kept = [] if isinstance(error, EntrolabError) else [printable(line) for line in lines]
    failure = Failure(printable(_explain(error)), kept, isinstance(error, ReadError))
    return replace(header, failure=failure, seconds=seconds)


def _explain(error: Exception) -> str:
    if isinstance(error, EntrolabError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f': {error.filename}' if error.filename else ''}."
    if isinstance(error, MemoryError):
        return "The machine ran out of memory."
    return f"{type(error).__name__}: {first_line(error)}"


def clear_failures(header: Record, store: Store) -> None:
    """Remove the failed records that the success of this header's job has made stale.

    They are those of earlier launches on the same file: of this estimator, or of any that could
    not read the file.
    """
    store.path(header).unlink(missing_ok=True)
    file = os.path.normpath(_file(header.config.corpus))
    for other, path in store.headers(f"{file_stem([header.corpus])}-"):
        if (
            other.status != "failed"
            or other.corpus != header.corpus
            or other.launched == header.launched
        ):
            continue
        is_same_file = (
            other.schema_version == 1 or os.path.normpath(_file(other.config.corpus)) == file
        )
        was_unreadable = other.failure is not None and other.failure.is_of_corpus
        if is_same_file and (was_unreadable or other.inputs.estimator == header.inputs.estimator):
            path.unlink(missing_ok=True)
