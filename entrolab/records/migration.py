"""Format 1, read as format 2. The tables here describe the estimators as they were then."""

from datetime import datetime
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct

from entrolab.corpora.blocks import Blocks
from entrolab.corpora.corpus import KnownSource
from entrolab.estimator import Kind, Shard, TableColumn
from entrolab.records import schema
from entrolab.records.schema import Count
from entrolab.runtime.digests import digest
from entrolab.runtime.provenance import Provenance

_SELECTORS = ("orders", "max_order", "arpa_dir", "trust_remote_code", "method", "ranks", "bets")
_FACTOR = (TableColumn("compression_factor", "factor", 2),)
_COLUMNS = {
    "shannon": (TableColumn("redundancy", "redundancy", 3),),
    "compressor": _FACTOR,
    "context_mixing": _FACTOR,
    "guessing": (
        TableColumn("ideal_player_lower_bound", "lower if ideal", 3),
        TableColumn("top1_accuracy", "top-1", 3),
        TableColumn("mean_reciprocal_rank", "MRR", 3),
    ),
}
_NEW_INPUTS = ("estimator_class", "is_binary")
_TYPED_DETAILS = ("context_units", "undersampled", "train_overlap", "memorised_share")
_WITH_MODEL = ("transformer", "dynamic", "mixture", "masked", "seq2seq")
_RECIPE = ("layers", "width", "vocabulary", "window", "batch", "tokens", "epochs", "learning_rate")
_PRESETS = {  # By name, and by whether a model is fine-tuned.
    ("cpu", False): (4, 192, 4096, 512, 12, 12_000_000, 12, 0.02),
    ("gpu", False): (12, 768, 16384, 2048, 16, 1_000_000_000, 12, 0.01),
    ("cpu", True): (4, 192, 4096, 1024, 1, 200_000, 3, 1e-4),
    ("gpu", True): (12, 768, 16384, 1024, 8, 100_000_000, 3, 1e-4),
}


class _Estimate(Struct):
    kind: Kind
    model: str | None
    unit: str
    order: Count | None
    bits: float | None
    side_bits: float
    n_units: Count
    ci_low: float | None
    ci_high: float | None
    details: dict[str, Any]
    files: list[str]
    by_context: list[tuple[float, float, float]] | None
    block_bits: list[float] | None


class Format1(Struct):
    schema_version: Literal[1]
    status: Literal["ok", "failed"]
    signature: str
    corpus: str
    split: str
    inputs: schema.Inputs
    seconds: float
    unk_replaced: bool = False
    unspaced: bool | None = None
    known_source: KnownSource | None = None
    training: dict[str, Any] = {}
    blocks: schema.BlockSizes | None = None
    estimates: list[_Estimate] = []
    provenance: Provenance | None = None
    error: str | None = None
    traceback: list[str] = []


def migrate(old: Format1) -> schema.Record:
    """Return the record in today's format. Its signature stays the one that may have been cited."""
    settings, signature, shard = old.inputs.settings, old.signature, None
    if old.status == "ok" and "shard" in settings and settings["shards"] != 1:
        shard = msgspec.convert([settings["shard"], settings["shards"]], Shard)
        whole = msgspec.to_builtins(old.inputs) | {"settings": settings | {"shard": 0, "shards": 1}}
        signature = digest({key: v for key, v in whole.items() if key not in _NEW_INPUTS})
    text, results = None, []
    if old.blocks is not None:
        piece_sizes = np.array(msgspec.structs.astuple(old.blocks))
        has_costs = any(estimate.block_bits for estimate in old.estimates)
        blocks = Blocks.of(piece_sizes[0])
        known = old.known_source
        text = schema.ScoredText(
            sizes=schema.Sizes(*piece_sizes.sum(axis=1).tolist()),
            blocks=schema.BlockSizes(*blocks.sums(piece_sizes).tolist()) if has_costs else None,
            unk_replaced=old.unk_replaced,
            unspaced=bool(old.unspaced),
            entropy_rate=known.entropy_rate if known else None,
            sample_size=known.sample_size if known else None,
        )
        results = [_result(estimate, old.inputs.estimator, blocks) for estimate in old.estimates]
    return schema.Record(
        schema_version=1,
        status=old.status,
        signature=signature,
        corpus=old.corpus,
        split=old.split,
        inputs=msgspec.structs.replace(old.inputs, settings=_resolved_settings(old)),
        config=schema.Config(estimator=settings),
        shard=shard,
        launched=datetime.fromisoformat(old.provenance.created).timestamp()
        if old.provenance
        else 0,
        text=text,
        training=msgspec.convert(old.training, schema.Training) if old.training else None,
        estimates=results,
        failure=None if old.error is None else schema.Failure(old.error, old.traceback),
        seconds=old.seconds,
        provenance=old.provenance,
    )


def _resolved_settings(old: Format1) -> dict[str, Any]:
    name = old.inputs.estimator
    settings = {key: value for key, value in old.inputs.settings.items() if value is not None}
    unsigned: tuple[str, ...] = ()
    if name in _WITH_MODEL:
        unsigned = ("model_revision", "shard", "shards")
    elif name == "trained_transformer" and old.estimates:
        preset = _PRESETS[settings["preset"], "model" in settings]
        settings, unsigned = dict(zip(_RECIPE, preset, strict=True)) | settings, ("preset",)
        if old.estimates[0].details.get("device") not in ("cpu", "mps"):
            settings["precision"] = "bfloat16"
    return {key: value for key, value in settings.items() if key not in unsigned}


def _result(old: _Estimate, estimator: str, blocks: Blocks) -> schema.Result:
    details, notes = old.details, []
    typed = {name: details.pop(name) for name in _TYPED_DETAILS if name in details}
    for name, value in typed.items():
        msgspec.convert(value, bool | None if name == "undersampled" else float | None)
    if estimator == "guessing":
        notes.append("guessing gives Shannon's upper bound. His lower needs an ideal player.")
    if estimator == "kenlm" and (n_unk := details.get("n_literal_unk")):
        notes.append(f"The given model took {n_unk:,} literal <unk> for its unknown word.")
    columns = _COLUMNS.get(estimator, ())
    return schema.Result(
        kind=old.kind,
        unit=old.unit,
        n_units=old.n_units,
        bits=old.bits,
        side_bits=old.side_bits,
        model=old.model,
        order=old.order,
        interval=None if old.ci_low is None or old.ci_high is None else (old.ci_low, old.ci_high),
        details=details,
        presentation=schema.Presentation(columns, tuple(notes), _SELECTORS, ("window", "stride")),
        files=old.files,
        by_context=old.by_context,
        block_bits=blocks.sums(np.array(old.block_bits)).tolist() if old.block_bits else None,
        **typed,
    )
