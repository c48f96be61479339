"""Where in a text the bits go: by span, word, document or a field of the documents.

Each function reads what it can from `results_dir`, and runs the job only if that is missing.
"""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from entrolab.analysis.groups import groups, has_word_lengths, in_level_order, shown_level
from entrolab.analysis.memorisation import Passages
from entrolab.arrays import Ints
from entrolab.corpora import Corpus
from entrolab.corpora.text import Text, is_space
from entrolab.errors import EntrolabError, require_choice
from entrolab.estimator import Estimate, Estimator, Spans, WordSpanEstimator
from entrolab.jobs.job import Job
from entrolab.jobs.scores import corpus_of, document_totals, estimates_with_spans, scored_text
from entrolab.records.documents import DocumentTotals, field_levels
from entrolab.records.rows import Row
from entrolab.records.schema import Result
from entrolab.records.store import Store
from entrolab.runtime.frames import save_frame

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]
Parts = list[tuple[Any, Any]]
"""An estimate or its stored result, with its columns."""
_LABELS = ("estimator", "model", "unit", "order", "kind")
_TOTALS = ["bits", "side_bits", "n_units", "n_bytes", "n_chars", "n_words"]


def surprisal(
    corpus: Corpus,
    estimator: Estimator,
    by: str = "span",
    path: PathLike | None = None,
    results_dir: PathLike | None = None,
) -> "pd.DataFrame":
    """Return the cost of each of the estimator's own spans, or with `by="word"` of each word.

    `start` and `end` are byte offsets in the split. With `path` it is also saved there.
    """
    require_choice("by", by, ("span", "word"))
    return _api_frame(corpus, estimator, partial(_spans, by=by), path, results_dir)


def breakdown(
    corpus: Corpus,
    estimator: Estimator,
    by: str = "document",
    path: PathLike | None = None,
    results_dir: PathLike | None = None,
) -> "pd.DataFrame":
    """Return totals and rates for each document, or for each value of one of their fields.

    `normalised_probability` is the geometric mean of the units' probabilities, 1 / `perplexity`.
    """
    return _api_frame(corpus, estimator, partial(_groups, by=by), path, results_dir)


def memorised(
    corpus: Corpus,
    estimator: Estimator,
    path: PathLike | None = None,
    results_dir: PathLike | None = None,
) -> "pd.DataFrame":
    """Return the passages that a model seems to know by heart, with their cost by it and zlib."""
    return _api_frame(corpus, estimator, _passages, path, results_dir)


def job_frame(job: Job, by: str, store: Store, columns: Mapping[str, Any]) -> "pd.DataFrame":
    """Return the frame of any of the three, with the `columns` that tell it from other jobs'."""
    if by == "memorised":
        return _joined(job, _passages(job, store), columns)
    return _joined(job, (_spans if by in ("span", "word") else _groups)(job, store, by), columns)


def _api_frame(
    corpus: Corpus,
    estimator: Estimator,
    parts: Callable[[Job, Store | None], Parts],
    path: PathLike | None,
    results_dir: PathLike | None,
) -> "pd.DataFrame":
    job = Job.plan(corpus, estimator)
    frame = _joined(job, parts(job, None if results_dir is None else Store.at(results_dir)), {})
    if path is not None:
        save_frame(frame, path)
    return frame


def _joined(job: Job, parts: Parts, varied: Mapping[str, Any]) -> "pd.DataFrame":
    import pandas as pd

    def labelled(estimate: Estimate | Result, columns: Any) -> "pd.DataFrame":
        values = job.identity.name, estimate.model, estimate.unit, estimate.order, estimate.kind
        labels = {name: v for name, v in zip(_LABELS, values, strict=True) if v is not None}
        for name, value in varied.items():
            if name not in labels:
                labels[f"estimator.{name}" if name in columns else name] = shown_level(value)
        return pd.DataFrame({**labels, **columns})

    return pd.concat([labelled(*part) for part in parts], ignore_index=True)


def _spans(job: Job, store: Store | None, by: str) -> Parts:
    text = scored_text(job)
    parts: Parts = []
    if by == "word":
        corpus_of(job).require_words(job.estimator.split)
    for estimate in estimates_with_spans(job, store, by_word=by == "word"):
        assert estimate.spans is not None
        ends, bits = estimate.spans.ends, estimate.spans.bits
        starts = np.concatenate([[0], ends[:-1]])
        if by == "word":
            if estimate.unit == "subword" and not isinstance(job.estimator, WordSpanEstimator):
                raise EntrolabError(
                    f"{job.identity.name} cannot tell where a word ends among subwords. "
                    "Use unit=word or unit=char."
                )
            starts, ends, bits = _by_word(estimate.spans, starts, estimate.unit)
        further = estimate.spans.columns if by == "span" else {}
        parts.append((estimate, {**_located(text, starts, ends), "bits": bits, **further}))
    return parts


def _groups(job: Job, store: Store | None, by: str) -> Parts:
    text = scored_text(job)
    parts: Parts = []
    require_choice("by", by, ("document", *text.metadata))
    has_words = not (corpus_of(job).is_unspaced(job.estimator.split) or corpus_of(job).known_source)
    results, totals = document_totals(job, store)
    for number in totals.costs:
        if by == "document":
            rows = _by_document(text, totals, number, has_words)
        else:
            has_intervals = results[number].block_bits is not None
            rows = _with_rates(_by_field(text, totals, number, by, has_intervals), has_words)
        parts.append((results[number], rows))
    return parts


def _passages(job: Job, store: Store | None) -> Parts:
    parts: Parts = []
    for estimate in estimates_with_spans(job, store):
        assert estimate.spans is not None
        passages = Passages.of(estimate.spans)
        kept = passages.is_memorised
        starts, ends = passages.edges[:-1][kept], passages.edges[1:][kept]
        costs = {"bits": passages.bits[kept], "zlib_bits": passages.zlib_bits[kept]}
        parts.append((estimate, {**_located(estimate.spans.text, starts, ends), **costs}))
    return parts


def _located(text: Text, starts: Ints, ends: Ints) -> dict[str, Any]:
    pairs = zip(starts.tolist(), ends.tolist(), strict=True)
    shown = [text.data[start:end].decode(errors="backslashreplace") for start, end in pairs]
    document = text.positions[text.document_of(ends)]
    return {"document": document, "start": starts, "end": ends, "text": shown}


def _by_word(spans: Spans, starts: Ints, unit: str) -> tuple[Ints, Ints, Any]:
    """Return each word's start, end and surprisal, which includes the boundary after it.

    For subwords the boundary's cost is already in the word's last span. Otherwise it is that of
    the next span of whitespace. Further whitespace belongs to the next word, if there is one.
    """
    text = spans.text
    word_starts, word_ends = text.words()
    n_visible = np.concatenate([[0], np.cumsum(~is_space(text.array))])
    ends_word = (n_visible[spans.ends] == n_visible[starts]) & (unit != "subword")
    ends_word &= ~np.isin(starts, text.edges[:-1])
    word = np.searchsorted(word_ends, starts + ~ends_word)
    owners = np.append(text.document_of(word_ends), -1)
    kept = owners[word] == text.document_of(spans.ends)
    return word_starts, word_ends, np.bincount(word[kept], spans.bits[kept], len(word_ends))


def _every_row(text: Text, name: str) -> list[Any]:
    """Return a field's values for the documents that hold text, and then for the empty ones."""
    return [*text.metadata[name], *(values.get(name) for values in text.empty.values())]


def _by_document(
    text: Text, totals: DocumentTotals, number: int, has_words: bool
) -> "pd.DataFrame":
    """An empty document keeps its row, with no rates."""
    import pandas as pd

    by_piece = zip(_TOTALS, (*totals.costs[number], *totals.sizes), strict=True)
    sums = pd.DataFrame(dict(by_piece)).groupby(totals.document).sum().astype({"n_units": int})
    rows = _with_rates(sums.reindex(range(len(sums) + len(text.empty)), fill_value=0), has_words)
    documents = [document.decode(errors="backslashreplace") for document in text.documents()]
    rows.insert(0, "text", documents + [""] * len(text.empty))
    rows.insert(0, "document", [*text.positions.tolist(), *text.empty])
    for name in text.metadata:
        column = f"{name}_metadata" if name in (*rows, *_LABELS) else name
        rows[column] = pd.Series(_every_row(text, name))
    return rows.sort_values("document", ignore_index=True)


def _by_field(
    text: Text, totals: DocumentTotals, number: int, name: str, has_intervals: bool
) -> "pd.DataFrame":
    import pandas as pd

    values, levels = field_levels(_every_row(text, name))
    columns = [*_TOTALS, "ci_low", "ci_high"]
    rows = dict.fromkeys(range(len(values)), (*[0] * len(_TOTALS), None, None))
    for group in groups(totals, number, levels):
        row = group.fill(Row(corpus="", alphabet="", estimator=""), has_intervals)
        rows[group.level] = tuple(map(row.get, columns))
    frame = pd.DataFrame(rows.values(), columns=columns).astype({"ci_low": float, "ci_high": float})
    frame.insert(0, "n_documents", np.bincount(levels))
    column = f"{name}_metadata" if name in (*frame, *_LABELS) else name
    frame.insert(0, column, pd.Series([shown_level(value) for value in values]).convert_dtypes())
    return frame.iloc[in_level_order(values)].reset_index(drop=True)


def _with_rates(totals: "pd.DataFrame", has_words: bool) -> "pd.DataFrame":
    def per(bits: Any, size: str) -> Any:
        return bits / totals[size].where(totals[size] > 0)

    rates = {f"bits_per_{unit}": per(totals["bits"], f"n_{unit}s") for unit in ("byte", "char")}
    with np.errstate(over="ignore"):
        if has_words and totals["n_words"].any():
            are_words = has_word_lengths(totals["n_chars"], totals["n_words"])
            rates["bits_per_word"] = per(totals["bits"], "n_words").where(are_words)
            rates["word_perplexity"] = np.exp2(rates["bits_per_word"])
        rates["bits_per_unit"] = per(totals["bits"] - totals["side_bits"], "n_units")
        rates["perplexity"] = np.exp2(rates["bits_per_unit"])
    return totals.assign(**rates, normalised_probability=1 / rates["perplexity"])
