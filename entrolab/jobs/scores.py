"""A job's spans and totals by document: from the store, or by scoring if they are not there."""

from dataclasses import replace

import numpy as np

from entrolab.corpora import Corpus
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError
from entrolab.estimator import BOUNDS, Context, Estimate, SpanEstimator, WordSpanEstimator
from entrolab.jobs.completion import find, measure, save
from entrolab.jobs.folds import Scoring
from entrolab.jobs.job import Job
from entrolab.jobs.measurement import Measurement
from entrolab.records import documents, spans
from entrolab.records.documents import DocumentTotals
from entrolab.records.schema import Record, Result
from entrolab.records.store import Store


def corpus_of(job: Job) -> Corpus:
    if not isinstance(job.corpus, Corpus):
        raise EntrolabError(f"{job.corpus.name} is a table of counts, with no text to break down.")
    return job.corpus


def scored_text(job: Job) -> Text:
    if job.identity.shard and job.identity.shard.total > 1:
        raise EntrolabError("A shard holds only part of the text. Leave out estimator.shards.")
    return corpus_of(job).split(job.estimator.split)


def estimates_with_spans(job: Job, store: Store | None, by_word: bool = False) -> list[Estimate]:
    text, estimator = scored_text(job), job.estimator
    scoring: Scoring | None = (
        type(estimator).spans if isinstance(estimator, SpanEstimator) else None
    )
    suffix = spans.SUFFIX
    if by_word and isinstance(estimator, WordSpanEstimator):
        scoring, suffix = type(estimator).word_spans, spans.WORD_SUFFIX
    path = store.shared_path(job.header(store), suffix) if store else None
    if path and (stored := spans.read_spans(path, text)):
        return stored
    if scoring is None:
        found = _measured(Measurement(job, keeps_spans=True), store).with_spans
    else:
        context = replace(Context(), models_dir=store.models_dir) if store else Context()
        found = list(job.estimates(job.own_context(context), scoring))
        if path and job.identity.keeps_spans:
            spans.write_spans(path, found)
    if not found:
        raise EntrolabError(f"This {job.identity.name} gives no costs within a document.")
    return found


def document_totals(job: Job, store: Store | None) -> tuple[list[Result], DocumentTotals]:
    scored_text(job)
    if store and (stored := find(job, store)) and stored.path:
        totals = DocumentTotals.read(documents.beside(stored.path))
        if totals := totals or _of_lone_document(job, stored.record):
            return stored.record.estimates, totals
    measurement = _measured(Measurement(job, job.identity.keeps_spans), store)
    if not measurement.has_totals:
        if not isinstance(job.estimator, SpanEstimator):
            raise EntrolabError(f"This {job.identity.name} gives only a total for the whole text.")
        measurement = Measurement(job)
        for estimate in estimates_with_spans(job, store):
            measurement.add(estimate)
    return measurement.results, measurement.totals


def _measured(measurement: Measurement, store: Store | None) -> Measurement:
    record = measure(measurement, store, Context())
    if store is not None:
        save(measurement.job, store, record)
    return measurement


def _of_lone_document(job: Job, record: Record) -> DocumentTotals | None:
    costs = {
        number: np.array([[result.bits], [result.side_bits], [result.n_units]], float)
        for number, result in enumerate(record.estimates)
        if result.block_bits or result.kind in (*BOUNDS, "cross_validated")
    }
    if not costs or record.text is None or documents.fields_digest(scored_text(job)):
        return None
    sizes = record.text.sizes
    by_piece = np.array([[sizes.n_bytes], [sizes.n_chars], [sizes.n_words]])
    return DocumentTotals(np.zeros(1, np.int64), by_piece, costs)
