"""Doing what the store still lacks of a job."""

from dataclasses import replace as with_fields
from pathlib import Path

from msgspec.structs import replace

from entrolab.corpora import Corpus
from entrolab.estimator import Context
from entrolab.jobs.job import Job
from entrolab.jobs.measurement import Measurement, files_of, training_of
from entrolab.records import documents, spans
from entrolab.records.documents import DocumentTotals, fields_digest, storable_fields
from entrolab.records.schema import Record
from entrolab.records.shards import with_interval
from entrolab.records.store import Store, Stored


def complete(job: Job, store: Store, context: Context, force: bool = False) -> tuple[Stored, bool]:
    """Return the job's record, and whether its numbers were in the store already."""
    if force:
        store.checkpoint(job.header(store)).discard()
    elif stored := find(job, store):
        return stored, True
    record = measure(Measurement(job, job.identity.keeps_spans), store, context)
    return save(job, store, record), False


def save(job: Job, store: Store, record: Record) -> Stored:
    """Save a record that has just been measured, in place of any of format 1 with its inputs."""
    same = (
        path.name
        for other, path in store.neighbours(record)
        if other.schema_version == 1
        and other.shard == record.shard
        and _was_written_by(job, other, any_revision=True)
    )
    stored = store.save(replace(record, replaces=None if job.labels else next(same, None)))
    store.checkpoint(record).discard()
    return stored


def measure(measurement: Measurement, store: Store | None, context: Context) -> Record:
    """Run the job, and save the tables that go beside its record. The caller saves that."""
    if store is None:
        return measurement.run(context, None)
    job = measurement.job
    checkpoint = store.checkpoint(job.header(store))
    record = measurement.run(
        with_fields(context, checkpoint=checkpoint, models_dir=store.models_dir), store
    )
    if measurement.has_totals:
        _write_totals(job, measurement.totals, store.path(record, documents.SUFFIX))
    if job.identity.keeps_spans and measurement.with_spans and record.shard is None:
        spans.write_spans(store.shared_path(record, spans.SUFFIX), measurement.with_spans)
    return record


def _write_totals(job: Job, totals: DocumentTotals, path: Path) -> None:
    """The totals of a lone document without fields are those in the record."""
    assert isinstance(job.corpus, Corpus)
    text = job.corpus.split(job.estimator.split)
    if fields_digest(text) is not None:
        with_fields(totals, fields=storable_fields(text)).write(path, text.positions)


def find(job: Job, store: Store) -> Stored | None:
    """Return the job's record, carried over from one with the same numbers if need be."""
    header = job.header(store)
    if record := store.read_intact(path := store.path(header)):
        is_current = record.status == "ok" and _is_described_as_now(job, record)
        return Stored(record, path) if is_current else _carry_over(job, store, record, path)
    found = None
    neighbours = list(store.neighbours(header))
    replaced = {other.replaces for other, _ in neighbours}
    for other, path in neighbours:
        if other.schema_version == 1:
            # The shards of format 1 are all carried over, so that they merge with the new ones.
            is_same_split = (other.shard and other.shard.total) == (
                header.shard and header.shard.total
            )
            is_same = path.name not in replaced and is_same_split and _was_written_by(job, other)
        else:
            is_same = (other.signature, other.shard) == (
                header.signature,
                header.shard,
            ) and not found
        if is_same and (record := store.read_intact(path)):
            carried = _carry_over(job, store, record, path)
            found = carried if record.shard == header.shard else found
    return found


def _was_written_by(job: Job, old: Record, any_revision: bool = False) -> bool:
    """Format 1 names no class, so its record belongs to the class that introduced the name."""
    inputs = replace(job.inputs, estimator_class=None)
    if any_revision:
        inputs = replace(inputs, revision=old.inputs.revision, is_binary=False)
    if inputs != old.inputs:
        return False
    ancestors = type(job.estimator).__mro__[1:]
    inherited = (vars(kind)["identify"] for kind in ancestors if "identify" in vars(kind))
    names = (getattr(identify(job.estimator, job.corpus), "name", None) for identify in inherited)
    return old.inputs.estimator not in names


def _is_described_as_now(job: Job, record: Record) -> bool:
    """The documents' fields and the files' names can change while the signature stays."""
    if record.text is None or not isinstance(job.corpus, Corpus):
        return True
    fields = record.text.fields_sha256 and fields_digest(job.corpus.split(record.split))
    return (record.text.fields_sha256, record.text.files) == (fields, files_of(job))


def _carry_over(job: Job, store: Store, old: Record, old_path: Path) -> Stored:
    """Save the old record's numbers under this job's config, labels and fields."""
    text, is_migrated = old.text, old.schema_version == 1
    record = replace(
        job.header(store),
        shard=old.shard,
        training=training_of(job),
        seconds=old.seconds,
        provenance=old.provenance,
    )
    totals = (
        DocumentTotals.read(documents.beside(old_path)) if text and text.fields_sha256 else None
    )
    if text and isinstance(job.corpus, Corpus):
        fields = fields_digest(job.corpus.split(record.split)) if totals else None
        is_unspaced = job.corpus.is_unspaced(record.split)
        text = replace(text, fields_sha256=fields, files=files_of(job), unspaced=is_unspaced)
    if totals:
        _write_totals(job, totals, store.path(record, documents.SUFFIX))
    estimates = [with_interval(result, text) for result in old.estimates]
    replaces = old.replaces if old_path == store.path(record) else None
    if is_migrated and not job.labels:
        replaces = old_path.name
    return store.save(replace(record, text=text, estimates=estimates, replaces=replaces))
