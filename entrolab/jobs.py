"""A job: one corpus and one estimator, giving one record."""

import os
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from entrolab.analysis.blocks import Blocks
from entrolab.analysis.intervals import rate_interval
from entrolab.analysis.memorisation import Passages
from entrolab.context import Context
from entrolab.corpora import Corpus
from entrolab.errors import EntrolabError
from entrolab.estimates import Estimate
from entrolab.estimator import Estimator, Identity, settings_of
from entrolab.frame import to_frame
from entrolab.records import (
    DAMAGE,
    SCHEMA_VERSION,
    UNSAVED,
    Record,
    digest,
    read_record,
    record_path,
    to_json,
    write_record,
)
from entrolab.rows import rows_of, rows_with_siblings
from entrolab.runtime.checkpoints import Checkpoint
from entrolab.runtime.provenance import provenance
from entrolab.shards import merge_shards

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Job:
    corpus: Corpus
    estimator: Estimator
    identity: Identity
    inputs: dict[str, Any]
    """Everything that determines the numbers."""

    @classmethod
    def plan(cls, corpus: Corpus, estimator: Estimator) -> "Job":
        measured_sha256 = corpus.sha256(estimator.split)
        identity = estimator.identify(corpus)
        for name in identity.learns_from:
            learned, measured = corpus.split(name), corpus.split(estimator.split)
            is_part = corpus.train_fraction < 1 and measured.data.startswith(learned.data)
            if estimator.split == "all" or learned.sha256 == measured_sha256 or is_part:
                raise EntrolabError(
                    f"{identity.name} learns from the {name} split, so it cannot be scored on "
                    f"{estimator.split}, which holds the same text. Score text that it has not "
                    "seen (estimator.split), or use estimator=shannon for a text's own statistics."
                )
        splits = (estimator.split, *identity.learns_from)
        inputs = {
            "estimator": identity.name,
            "revision": identity.revision,
            "settings": settings_of(estimator),
            "fingerprints": dict(identity.fingerprints),
            "texts": {name: corpus.sha256(name) for name in splits},
            "alphabet": corpus.alphabet.name,
            "line_end_is_word": corpus.line_end_is_word,
        }
        return cls(corpus, estimator, identity, inputs)

    @property
    def signature(self) -> str:
        return digest(self.inputs)

    def path(self, folder: Path) -> Path:
        labels = [self.corpus.name, self.corpus.alphabet.name, self.identity.name]
        return record_path(folder, labels, self.signature)

    def stored(self, folder: Path) -> Record | None:
        """This job's record, if it is whole and the files that the job wrote are still there."""
        try:
            record = read_record(self.path(folder))
            rows_of(record)
            files = [file for estimate in record["estimates"] for file in estimate["files"]]
        except (EntrolabError, *DAMAGE):
            return None
        return record if all((folder / file).exists() for file in files) else None

    def complete(self, folder: Path, force: bool, context: Context) -> tuple[Record, bool]:
        """Do what is still missing and save the record. Also tell whether it was there already."""
        if not force and (stored := self.stored(folder)):
            return stored, True
        checkpoint = Checkpoint(self.path(folder).with_suffix(".partial.npy"))
        if force:
            checkpoint.discard()
        record = self.run(replace(context, checkpoint=checkpoint, folder=folder))
        write_record(self.path(folder), record)
        checkpoint.discard()
        return record, False

    def run(self, context: Context) -> Record:
        started = time.perf_counter()
        context = context.with_threads(getattr(self.estimator, "threads", None))
        split = self.estimator.split
        blocks = Blocks.cut(self.corpus, split)
        found = self.estimator.estimate(self.corpus, context)
        estimates = [self._stored(estimate, blocks, context.folder) for estimate in found]
        record = {
            "schema_version": SCHEMA_VERSION,
            "status": "ok",
            "signature": self.signature,
            "corpus": self.corpus.name,
            "split": split,
            "unk_replaced": self.corpus.unk_replaced,
            "unspaced": self.corpus.is_unspaced(split),
            "known_source": self.corpus.known_source,
            "training": self._training(),
            "inputs": self.inputs,
            "blocks": asdict(blocks),
            "estimates": estimates,
            "seconds": time.perf_counter() - started,
            "provenance": provenance(context.threads),
        }
        return orjson.loads(to_json(record))  # Just as it will be read back from a file.

    def _training(self) -> dict[str, Any]:
        if "train" not in self.inputs["texts"]:
            return {}
        size = len(self.corpus.split("train"))
        return {"train_fraction": float(self.corpus.train_fraction), "n_train_bytes": size}

    def _stored(self, estimate: Estimate, blocks: Blocks, folder: Path) -> dict[str, Any]:
        block_bits, details = None, dict(estimate.details)
        low, high = estimate.interval or (None, None)
        if estimate.spans is not None:
            if estimate.spans.text.sha256 != self.corpus.split(self.estimator.split).sha256:
                raise ValueError(f"The spans are not those of the {self.estimator.split} split.")
            block_bits = blocks.bits(estimate.spans)
            low, high = rate_interval(block_bits, blocks.n_chars)
            if estimate.kind == "pretrained" and getattr(self.estimator, "shards", 1) == 1:
                details["memorised_share"] = Passages.of(estimate.spans).memorised_share
        columns = ("kind", "model", "unit", "order", "bits", "side_bits", "n_units")
        return {
            **{name: getattr(estimate, name) for name in columns},
            "ci_low": low,
            "ci_high": high,
            "details": details,
            "files": [
                file.relative_to(folder) if file.is_relative_to(folder) else file
                for file in estimate.files
            ],
            "by_context": estimate.by_context,
            "block_bits": block_bits,
        }


def estimate(
    corpus: Corpus,
    estimator: Estimator,
    results_dir: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> "pd.DataFrame":
    """Run one job and return its rows.

    With `results_dir` the record is saved there, and a job that is already there is not run again
    unless `force` is set.
    """
    job = Job.plan(corpus, estimator)
    if results_dir is None:
        record = job.run(Context())
        UNSAVED[record["signature"]] = record
        return to_frame(rows_of(merge_shards([record])[0]))
    folder = Path(results_dir).expanduser().absolute()
    record, _ = job.complete(folder, force, Context())
    return to_frame(rows_with_siblings({job.path(folder): record}))
