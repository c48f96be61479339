"""Records as rows, one for each estimate.

A `Row`'s attributes are the columns whose meaning is fixed. Settings, diagnostics and labels are
further columns. One whose name is taken gets its namespace as a prefix, as in `details.bits`.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from entrolab.analysis.conversions import perplexity
from entrolab.estimator import Kind
from entrolab.records.schema import BlockSizes, Presentation, Record, ScoredText, Status
from entrolab.records.shards import merged, shard_sets
from entrolab.records.store import Stored


class BlockCosts(Struct):
    bits: list[float]
    sizes: BlockSizes


class Row(Struct, kw_only=True, gc=False):
    corpus: str
    split: str | None = None
    alphabet: str
    text_sha256: str | None = None
    estimator: str
    model: str | None = None
    unit: str | None = None
    order: int | None = None
    kind: Kind | None = None
    bits: float | None = None
    side_bits: float | None = None
    n_bytes: int | None = None
    n_chars: int | None = None
    n_words: int | None = None
    n_units: int | None = None
    bits_per_byte: float | None = None
    bits_per_char: float | None = None
    bits_per_word: float | None = None
    word_perplexity: float | None = None
    bits_per_unit: float | None = None
    perplexity: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    status: Status = "ok"
    error: str | None = None
    signature: str | None = None
    seconds: float | None = None
    record: str | None = None
    unk_replaced: bool | None = None
    unspaced: bool | None = None
    # A DataFrame has the columns from here on only if one of its rows has a value.
    estimator_class: str | None = None
    revision: int | None = None
    job_key: str | None = None
    estimate_number: int | None = None
    entrolab_version: str | None = None
    train_fraction: float | None = None
    n_train_bytes: int | None = None
    train_source_sha256: str | None = None
    entropy_rate: float | None = None
    sample_size: int | None = None
    excess_bits_per_char: float | None = None
    context_units: float | None = None
    undersampled: bool | None = None
    train_overlap: float | None = None
    memorised_share: float | None = None
    setting_names: str | None = None
    label_names: str | None = None
    field: str | None = None
    """For a row of a group of documents: the column that holds the value which they share."""
    files: str | None = None
    by_context: str | None = None
    blocks: str | None = None
    presentation: str | None = None
    extra: dict[str, Any] = {}

    def get(self, column: str) -> Any:
        return getattr(self, column) if column in FIXED_COLUMNS else self.extra.get(column)

    @property
    def declared(self) -> Presentation:
        return _decode_presentation(self.presentation or "{}")

    @property
    def block_costs(self) -> BlockCosts | None:
        return msgspec.json.decode(self.blocks, type=BlockCosts) if self.blocks else None

    @property
    def _typed_names(self) -> list[str]:
        return f"{self.setting_names or ''} {self.label_names or ''}".split()

    @property
    def settings(self) -> list[str]:
        """The columns of the settings that change its number, and of its labels."""
        return [name for name in self._typed_names if name not in self.declared.row_selectors]

    @property
    def corpus_settings(self) -> list[str]:
        return [name for name in self.extra if name.startswith("corpus.")]

    @property
    def digest_names(self) -> list[str]:
        return [name for name in self.extra if name.endswith(_DIGEST_SUFFIXES) and "." not in name]

    def is_of_job(self, column: str) -> bool:
        """Tell whether a further column describes the job, and so is no diagnostic."""
        return column in (*self._typed_names, *self.corpus_settings, *self.digest_names)

    def with_rates(self) -> "Row":
        """Fill in the rates, each a sum divided once. Runs that are no words get none."""
        if (bits := self.bits) is None:
            return self
        self.bits_per_byte = bits / self.n_bytes if self.n_bytes else None
        self.bits_per_char = bits / self.n_chars if self.n_chars else None
        if self.n_words and not self.unspaced and self.entropy_rate is None:
            self.bits_per_word = bits / self.n_words
            self.word_perplexity = perplexity(self.bits_per_word)
        if self.entropy_rate is not None and self.bits_per_char is not None:
            self.excess_bits_per_char = self.bits_per_char - self.entropy_rate
        if self.n_units:
            self.bits_per_unit = (bits - (self.side_bits or 0)) / self.n_units
            self.perplexity = perplexity(self.bits_per_unit)
        return self


FIXED_COLUMNS = dict.fromkeys(Row.__struct_fields__[:-1]).keys()
N_ALWAYS_PRESENT = Row.__struct_fields__.index("estimator_class")
_DIGEST_SUFFIXES = ("_sha256", "_fingerprint")
_NESTED = (list, dict)


@lru_cache(maxsize=1024)
def _decode_presentation(text: str) -> Presentation:
    return msgspec.json.decode(text, type=Presentation)


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


@lru_cache(maxsize=4096)
def column_name(namespace: str, name: str) -> str:
    is_reserved = name in FIXED_COLUMNS or name.endswith(_DIGEST_SUFFIXES) or "." in name
    return f"{namespace}.{name}" if is_reserved else name


def _add(row: Row, namespace: str, values: Mapping[str, Any]) -> list[str]:
    """Add the values as columns, and return those columns' names."""
    names, extra = [], row.extra
    for name, value in values.items():
        if type(value) in _NESTED:
            value = as_json(value)
        column = column_name(namespace, name)
        if column != name and (value is None or value == row.get(name)):
            column = name
        elif value is not None and extra.setdefault(column, value) != value:
            extra[column := f"{namespace}.{name}"] = value
        names.append(column)
    return names


def grouped(rows: Iterable[Row], columns: Sequence[str]) -> dict[tuple[Any, ...], list[Row]]:
    """Group without pandas, whose import would take longer than a small job does."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(map(row.get, columns))].append(row)
    return groups


def rows_of(stored: Iterable[Stored]) -> list[Row]:
    """Return the rows of these records, with the shards of each job merged."""
    return [row for shards in shard_sets(stored) for row in record_rows(merged(shards))]


def record_rows(stored: Stored) -> list[Row]:
    record, inputs = stored.record, stored.record.inputs
    settings = record.config.estimator | inputs.settings
    settings.pop("_target_", None)
    job = Row(
        corpus=record.corpus,
        split=record.split,
        alphabet=inputs.alphabet,
        estimator=inputs.estimator,
        status=record.status,
        signature=record.signature,
        seconds=record.seconds,
        record=None if stored.path is None else str(stored.path),
        estimator_class=inputs.estimator_class,
        job_key=record.job_key,
        entrolab_version=record.provenance.entrolab if record.provenance else None,
        extra={
            f"corpus.{name}": as_json(value) if type(value) is list else value
            for name, value in record.config.corpus.items()
            if value is not None and type(value) is not dict and name not in ("_target_", "name")
        },
    )
    if record.failure is not None or record.text is None:
        job.error = record.failure.message if record.failure else None
        job.model, job.unit = (str(settings.get(name) or "") or None for name in ("model", "unit"))
        _add(job, "estimator", settings)
        job.label_names = " ".join(_add(job, "labels", record.labels)) or None
        return [job]
    _describe_text(job, record, record.text)
    return [_result_row(job, record, settings, number) for number in range(len(record.estimates))]


def _describe_text(row: Row, record: Record, text: ScoredText) -> None:
    inputs = record.inputs
    row.revision, row.text_sha256 = inputs.revision, inputs.texts.get(record.split)
    row.n_bytes, row.n_chars, row.n_words = msgspec.structs.astuple(text.sizes)
    row.unk_replaced, row.unspaced = text.unk_replaced, text.unspaced
    row.entropy_rate, row.sample_size = text.entropy_rate, text.sample_size
    row.files = None if text.files is None else as_json(text.files)
    if "folds" in inputs.settings:
        row.train_fraction = inputs.settings.get("train_fraction")
    if training := record.training:
        row.train_fraction, row.n_train_bytes = training.train_fraction, training.n_train_bytes
        row.train_source_sha256 = training.source_sha256
    row.extra |= {f"{name}_sha256": v for name, v in inputs.texts.items() if name != record.split}
    row.extra |= {f"{name}_fingerprint": v for name, v in inputs.fingerprints.items()}


def _result_row(job: Row, record: Record, settings: Mapping[str, Any], number: int) -> Row:
    result = record.estimates[number]
    row = replace(
        job,
        estimate_number=number,
        kind=result.kind,
        model=result.model,
        unit=result.unit,
        order=result.order,
        bits=result.bits,
        side_bits=result.side_bits,
        n_units=result.n_units,
        context_units=result.context_units,
        undersampled=result.undersampled,
        train_overlap=result.train_overlap,
        memorised_share=result.memorised_share,
        by_context=None if result.by_context is None else as_json(result.by_context),
        presentation=as_json(result.presentation),
        extra=dict(job.extra),
    )
    row.ci_low, row.ci_high = result.interval or (None, None)
    if result.is_partial:
        row.n_bytes = row.n_chars = row.n_words = None
    if result.block_bits and record.text and record.text.blocks:
        row.blocks = as_json(BlockCosts(result.block_bits, record.text.blocks))
    row.setting_names = " ".join([*_add(row, "estimator", settings), "train_fraction"])
    _add(row, "details", result.details)
    row.label_names = " ".join(_add(row, "labels", record.labels)) or None
    return row.with_rates()
