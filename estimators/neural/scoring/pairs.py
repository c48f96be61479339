"""Running pairs of a source and a target through an encoder-decoder model."""

from collections.abc import Sequence

import numpy as np

from entrolab.arrays import Floats, Ints
from entrolab.errors import EntrolabError
from entrolab.estimator import Context

from ..loading.model import LanguageModel
from .batches import Scores, as_bits, batches_of, on_device, run_batches
from .heads import Batch

LENGTH_STEP = 1.25  # Within a batch, sources differ in length by at most this factor.


def pair_bits(
    model: LanguageModel,
    pairs: Sequence[tuple[Ints, Ints]],
    window: int,
    batch_size: int | None,
    context: Context,
) -> Floats:
    lengths = np.array([[len(source), len(target)] for source, target in pairs])
    if len(wrong := np.flatnonzero(((lengths > window) | (lengths == 0)).any(axis=1))):
        raise EntrolabError(
            f"Document {wrong[0] + 1} has {lengths[wrong[0], 0]} source and {lengths[wrong[0], 1]} "
            f"target tokens. Each needs from 1 to {window}: raise estimator.window, or divide it."
        )
    model.require_known(np.concatenate([ids for pair in pairs for ids in pair]))
    edges = np.concatenate([[0], np.cumsum(lengths[:, 1])])

    def score(chosen: Sequence[int]) -> Scores:
        sources, targets = (_padded([pairs[i][side] for i in chosen]) for side in (0, 1))
        labels, scored = on_device(model, np.maximum(targets, 0)), on_device(model, targets >= 0)
        inputs = model.network.prepare_decoder_input_ids_from_labels(
            labels=labels.masked_fill(~scored, -100)
        )
        batch = Batch(inputs, scored, labels[scored], source=on_device(model, sources))
        places = np.concatenate([np.arange(edges[i], edges[i + 1]) for i in chosen])
        return places, as_bits(model.head.loss(batch))

    bits, batches = context.checkpoint.resume((int(edges[-1]),)), list[Sequence[int]]()
    bands = (np.log(lengths[:, 0]) / np.log(LENGTH_STEP)).astype(np.int64)
    for band in np.unique(bands)[::-1]:
        left = np.flatnonzero((bands == band) & np.isnan(bits[edges[:-1]]))
        left = left[np.argsort(-lengths[left, 1], kind="stable")]
        batches += batches_of(model, left.tolist(), lengths[left].sum(axis=1).tolist(), batch_size)
    run_batches(model, score, batches, bits, context)
    return bits


def _padded(rows: Sequence[Ints]) -> Ints:
    table = np.full((len(rows), max(map(len, rows))), -1)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = row
    return table
