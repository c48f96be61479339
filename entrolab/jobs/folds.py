"""Cross-validation: each contiguous part of a text is scored by a model of the rest."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from entrolab.corpora import Corpus
from entrolab.corpora.corpus import Fold
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError
from entrolab.estimator import BOUNDS, Context, Estimate, Estimator, Spans
from entrolab.runtime.machine import require_memory

DEFAULT_FOLDS = 5
MAX_FOLDS = 100
VALID_PERCENT = 5

Scoring = Callable[[Any, Corpus, Context], Iterable[Estimate]]
"""Calls an estimator's `estimate`, `spans` or `word_spans`."""


def on_split(estimator: Estimator, split: str) -> Estimator:
    copied = copy.copy(estimator)
    object.__setattr__(copied, "split", split)
    return copied


def fold_edges(text: Text, n_folds: int) -> list[int]:
    """Return about equal cuts: between documents if one ends near, or else after a line or word."""
    length, cuts = len(text) / n_folds, {0, len(text)}
    for target in (round(length * i) for i in range(1, n_folds)):
        nearest = int(text.edges[np.abs(text.edges - target).argmin()])
        reach = target + int(length / 10)
        breaks = (text.data.find(mark, target, reach) + 1 for mark in (b"\n", b" "))
        inside = next(filter(None, breaks), text.char_boundary(target))
        cuts.add(nearest if abs(nearest - target) < length / 2 else inside)
    return sorted(cuts)


def cross_validated(
    corpus: Corpus,
    estimator: Estimator,
    learns_from: Sequence[str],
    n_folds: int,
    context: Context,
    scoring: Scoring,
) -> Iterator[Estimate]:
    whole = corpus.split("all")
    parts = [whole.part(*edges) for edges in pairwise(fold_edges(whole, n_folds))]
    if len(parts) < 2:
        raise EntrolabError(f"{corpus.name} is too short to learn from one part and score another.")
    estimator, kept, by_fold = on_split(estimator, "test"), dict(context.kept), []
    for number in range(len(parts)):
        own = replace(context, checkpoint=context.checkpoint.part(number), kept=kept)
        fold = _fold_corpus(corpus, Fold(parts, number), "valid" in learns_from)
        by_fold.append(list(scoring(estimator, fold, own)))
        if not number:
            n_spans = sum(len(e.spans.ends) for e in by_fold[0] if e.spans is not None)
            way_out = "Use fewer orders at a time, or estimator.split=test."
            require_memory(32 * n_spans * len(parts), "Cross-validation", way_out)
    kept.clear()
    while by_fold[0]:
        yield _joined([estimates.pop(0) for estimates in by_fold], parts, whole)


def _fold_corpus(corpus: Corpus, fold: Fold, needs_valid: bool) -> Corpus:
    rest = Text.joined([*fold.parts[fold.number + 1 :], *fold.parts[: fold.number]])
    texts = {"train": rest, "test": fold.parts[fold.number]}
    if needs_valid:
        cut = rest.char_boundary(len(rest) * (100 - VALID_PERCENT) // 100)
        texts |= {"train": rest.part(0, cut), "valid": rest.part(cut, len(rest))}
    is_whole = not needs_valid and corpus.train_share == 1
    return replace(corpus, fold=fold if is_whole else None).with_texts(texts)


def _joined(estimates: Sequence[Estimate], parts: Sequence[Text], whole: Text) -> Estimate:
    """Return the whole text's estimate. Counts among the details are summed, and rates averaged."""
    first, weights = estimates[0], [len(part) for part in parts]

    def combined(name: str, values: Sequence[Any]) -> Any:
        if all(isinstance(value, float) for value in values):
            return float(np.average(values, weights=weights))
        if name.startswith("n_") and all(isinstance(value, int) for value in values):
            return sum(values)
        if all(isinstance(value, str) for value in values):
            return " ".join(filter(None, dict.fromkeys(values)))
        return values[0] if all(value == values[0] for value in values) else None

    every = [estimate.spans for estimate in estimates if estimate.spans is not None]
    spans, document_bits = None, None
    if every:
        ends = np.concatenate([s.ends for s in every], dtype=np.int64)
        by_fold = np.split(ends, np.cumsum([len(s.ends) for s in every]))
        for own, start in zip(by_fold[1:], np.cumsum(weights), strict=True):
            own += start  # In place, as a text has as many spans as symbols.
        side_bits = [s.side_bits for s in every if s.side_bits is not None]
        spans = Spans(
            whole,
            ends,
            np.concatenate([s.bits for s in every]),
            np.concatenate(side_bits) if any(own.any() for own in side_bits) else None,
        )
    elif first.document_bits is not None:
        owners = np.searchsorted(whole.positions, np.concatenate([p.positions for p in parts]))
        by_part = [e.document_bits for e in estimates if e.document_bits is not None]
        document_bits = np.bincount(owners, np.concatenate(by_part)).astype(np.float64)
    return Estimate(
        "cross_validated" if first.kind in BOUNDS else first.kind,
        first.unit,
        sum(estimate.n_units for estimate in estimates),
        spans,
        None if every else sum(estimate.total_bits or 0.0 for estimate in estimates),
        first.order,
        first.model,
        {name: combined(name, [e.details.get(name) for e in estimates]) for name in first.details},
        files=tuple(file for estimate in estimates for file in estimate.files),
        document_bits=document_bits,
        context_units=combined("", [estimate.context_units for estimate in estimates]),
        train_overlap=combined("", [estimate.train_overlap for estimate in estimates]),
    )
