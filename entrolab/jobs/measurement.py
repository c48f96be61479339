"""Running a job's estimator, and totalling what it yields."""

import os
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec

from entrolab.analysis.intervals import rate_interval
from entrolab.analysis.memorisation import Passages
from entrolab.corpora import Corpus, CountTable
from entrolab.corpora.blocks import Blocks, piece_edges
from entrolab.estimator import (
    SELECTS_ROWS,
    SETS_CONTEXT,
    Context,
    Estimate,
    HasTableColumns,
    HasTableNotes,
)
from entrolab.jobs.job import Job
from entrolab.records.documents import DocumentTotals, fields_digest
from entrolab.records.schema import (
    MAX_FILES_NAMED,
    BlockSizes,
    Files,
    Presentation,
    Record,
    Result,
    ScoredText,
    Sizes,
    Training,
)
from entrolab.records.signature import fields_with, plain
from entrolab.records.store import Store, validated
from entrolab.runtime.provenance import provenance


@dataclass(eq=False)
class Measurement:
    """The estimates are taken one at a time, since the spans of many orders would fill memory."""

    job: Job
    keeps_spans: bool = False
    results: list[Result] = field(default_factory=list)
    with_spans: list[Estimate] = field(default_factory=list)
    has_totals: bool = False

    @cached_property
    def totals(self) -> DocumentTotals:
        corpus, split = self.job.corpus, self.job.estimator.split
        assert isinstance(corpus, Corpus)
        edges = piece_edges(corpus.split(split))
        document = corpus.split(split).document_of(edges[1:])
        return DocumentTotals(document, corpus.sizes(split, edges))

    @cached_property
    def blocks(self) -> Blocks:
        return Blocks.of(self.totals.sizes[0])

    def run(self, context: Context, store: Store | None) -> Record:
        started, context = time.perf_counter(), self.job.own_context(context)
        for estimate in self.job.estimates(context):
            self.add(estimate, store)
        record = msgspec.structs.replace(
            self.job.header(store),
            text=self._scored_text(),
            training=training_of(self.job),
            estimates=self.results,
            seconds=time.perf_counter() - started,
            provenance=provenance(context.threads),
        )
        return validated(record)

    def add(self, estimate: Estimate, store: Store | None = None) -> None:
        job, number, spans = self.job, len(self.results), estimate.spans
        if spans is not None and spans.text.sha256 != job.inputs.texts[job.estimator.split]:
            raise ValueError(f"The spans are not those of the {job.estimator.split} split.")
        if spans is not None or estimate.document_bits is not None:
            self.totals.add(number, estimate)
            self.has_totals = True
        interval, block_bits, memorised_share = estimate.interval, None, None
        if spans is not None:
            block_bits = self.blocks.sums(self.totals.costs[number][0])
            interval = rate_interval(block_bits, self.blocks.sums(self.totals.sizes[1]))
            is_whole = job.identity.shard is None or job.identity.shard.total == 1
            if estimate.kind == "pretrained" and is_whole:
                memorised_share = Passages.of(spans).memorised_share
            if self.keeps_spans:
                self.with_spans.append(estimate)
        is_emulated = isinstance(job.corpus, Corpus) and job.corpus.divides_by_original
        result = Result(
            kind="emulated" if is_emulated else estimate.kind,
            unit=estimate.unit,
            n_units=estimate.n_units,
            bits=estimate.bits,
            side_bits=estimate.side_bits,
            model=estimate.model,
            order=estimate.order,
            interval=interval,
            context_units=estimate.context_units,
            undersampled=estimate.undersampled,
            train_overlap=estimate.train_overlap,
            memorised_share=memorised_share,
            is_partial=estimate.is_partial,
            details=dict(estimate.details),
            presentation=self._presentation(estimate),
            files=[_relative(file, store) for file in estimate.files],
            by_context=None if estimate.by_context is None else estimate.by_context.tolist(),
            block_bits=None if block_bits is None else block_bits.tolist(),
        )
        self.results.append(msgspec.json.decode(_ENCODE(result), type=Result))

    def _presentation(self, estimate: Estimate) -> Presentation:
        estimator = self.job.estimator
        return Presentation(
            tuple(estimator.table_columns()) if isinstance(estimator, HasTableColumns) else (),
            tuple(estimator.table_notes(estimate)) if isinstance(estimator, HasTableNotes) else (),
            fields_with(estimator, SELECTS_ROWS),
            fields_with(estimator, SETS_CONTEXT),
        )

    def _scored_text(self) -> ScoredText:
        corpus, split = self.job.corpus, self.job.estimator.split
        if isinstance(corpus, CountTable):
            return ScoredText(sizes=Sizes(*corpus.grams.sizes(corpus.alphabet.has_words)))
        sizes = self.blocks.sums(self.totals.sizes) if self.has_totals else corpus.sizes(split)
        known = corpus.known_source
        return ScoredText(
            sizes=Sizes(*sizes.sum(axis=1).tolist()),
            blocks=BlockSizes(*sizes.tolist()) if self.has_totals else None,
            unk_replaced=corpus.unk_replaced,
            unspaced=corpus.is_unspaced(split),
            entropy_rate=known.entropy_rate if known else None,
            sample_size=known.sample_size if known else None,
            files=files_of(self.job),
            fields_sha256=fields_digest(corpus.split(split)) if self.has_totals else None,
        )


_ENCODE = msgspec.json.Encoder(enc_hook=plain).encode  # Estimators give numpy's types, and paths.


def files_of(job: Job) -> Files | None:
    every = job.corpus.listings if isinstance(job.corpus, Corpus) else {}
    used = job.inputs.texts.keys()
    listings = [every[split] for split in every if split in used or "all" in (split, *used)]
    if not listings:
        return None
    read = [name for listing in listings for name in listing.read]
    left_out = [name for listing in listings for name in listing.left_out]
    return Files(len(read), read[:MAX_FILES_NAMED], len(left_out), left_out[:MAX_FILES_NAMED])


def training_of(job: Job) -> Training | None:
    corpus = job.corpus
    if not isinstance(corpus, Corpus) or "train" not in job.inputs.texts:
        return None
    size = len(corpus.split("train"))
    return Training(corpus.train_share, size, corpus.whole_split("train").sha256)


def _relative(file: Path, store: Store | None) -> str:
    is_inside = store is not None and file.is_relative_to(store.folder)
    return os.fspath(file.relative_to(store.folder) if store and is_inside else file)
