"""Where in a text the bits go: by span, word, document or a field of the documents."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from entrolab.analysis.blocks import MAX_BLOCKS
from entrolab.analysis.intervals import rate_interval
from entrolab.analysis.memorisation import Passages
from entrolab.arrays import Ints
from entrolab.context import Context
from entrolab.corpora import Corpus
from entrolab.corpora.text import Text, is_space
from entrolab.errors import EntrolabError, require_choice
from entrolab.estimates import Estimate, Spans
from entrolab.estimator import Estimator
from entrolab.jobs import Job
from entrolab.runtime.atomic import write_atomically

if TYPE_CHECKING:
    import pandas as pd

Destination = str | os.PathLike[str] | None
_SUMMED = ["bits", "side_bits", "n_bytes", "n_chars", "n_words", "n_units"]


def surprisal(
    corpus: Corpus, estimator: Estimator, by: str = "span", path: Destination = None
) -> "pd.DataFrame":
    """The cost of each of the estimator's own spans, or with `by="word"` of each word.

    `start` and `end` are byte offsets in the split. With `path` it is also saved as Parquet.
    """
    import pandas as pd

    require_choice("by", by, ("span", "word"))
    frames = []
    for labels, estimate, spans in _scored(corpus, estimator, by_word=by == "word"):
        text, starts = spans.text, np.concatenate([[0], spans.ends[:-1]])
        ends, bits = spans.ends, spans.bits
        if by == "word":
            starts, ends, bits = _by_word(spans, starts, estimate.unit)
        frames.append(pd.DataFrame({**labels, **_located(text, starts, ends), "bits": bits}))
    return saved(pd.concat(frames, ignore_index=True), path)


def breakdown(
    corpus: Corpus, estimator: Estimator, by: str = "document", path: Destination = None
) -> "pd.DataFrame":
    """Totals and rates for each document, or for each value of one of the documents' fields.

    `normalised_probability` is the geometric mean of the units' probabilities, 1 / `perplexity`.
    """
    import pandas as pd

    text = corpus.split(estimator.split)
    require_choice("by", by, ("document", *text.metadata))
    frames, is_unspaced = [], corpus.is_unspaced(estimator.split)
    for labels, _, spans in _scored(corpus, estimator):
        rows = pd.DataFrame(_document_totals(corpus, spans))
        if by == "document":
            rows.insert(0, "text", [d.decode(errors="backslashreplace") for d in text.documents()])
            rows.insert(0, "document", range(len(rows)))
        else:
            rows = _by_field(rows, pd.Series(text.metadata[by]).convert_dtypes(), by)
        rows = pd.concat(
            [pd.DataFrame(labels, rows.index), rows, _rates(rows, is_unspaced)], axis=1
        )
        if by == "document":
            for name, values in text.metadata.items():
                rows[f"{name}_metadata" if name in rows else name] = pd.Series(values)
        frames.append(rows)
    return saved(pd.concat(frames, ignore_index=True), path)


def memorised(corpus: Corpus, estimator: Estimator, path: Destination = None) -> "pd.DataFrame":
    """The passages that a model seems to know by heart, with their cost by it and by zlib."""
    import pandas as pd

    frames = []
    for labels, _, spans in _scored(corpus, estimator):
        passages = Passages.of(spans)
        kept, text = passages.is_memorised, spans.text
        starts, ends = passages.edges[:-1][kept], passages.edges[1:][kept]
        costs = {"bits": passages.bits[kept], "zlib_bits": passages.zlib_bits[kept]}
        frames.append(pd.DataFrame({**labels, **_located(text, starts, ends), **costs}))
    return saved(pd.concat(frames, ignore_index=True), path)


def _located(text: Text, starts: Ints, ends: Ints) -> dict[str, Any]:
    pairs = zip(starts.tolist(), ends.tolist(), strict=True)
    shown = [text.data[start:end].decode(errors="backslashreplace") for start, end in pairs]
    return {"document": _document_of(text, ends), "start": starts, "end": ends, "text": shown}


def saved(frame: "pd.DataFrame", path: Destination) -> "pd.DataFrame":
    if path is not None:
        with write_atomically(Path(path).expanduser()) as file:
            frame.to_parquet(file, index=False)
    return frame


def _scored(
    corpus: Corpus, estimator: Estimator, by_word: bool = False
) -> Iterator[tuple[dict[str, Any], Estimate, Spans]]:
    name = Job.plan(corpus, estimator).identity.name
    if getattr(estimator, "shards", 1) != 1:
        raise EntrolabError("A shard holds only part of the text. Leave out estimator.shards.")
    if by_word:
        corpus.require_words(estimator.split)
    corrected = getattr(estimator, "word_spans", None) if by_word else None
    method = corrected or getattr(estimator, "spans", estimator.estimate)
    for estimate in method(corpus, Context().with_threads(getattr(estimator, "threads", None))):
        if estimate.spans is None:
            raise EntrolabError(f"This {name} gives only a total, so it cannot be broken down.")
        if by_word and estimate.unit == "subword" and not corrected:
            raise EntrolabError(
                f"{name} cannot tell where a word ends among subwords. Use unit=word or unit=char."
            )
        labels = {"estimator": name, "model": estimate.model, "unit": estimate.unit}
        labels |= {"order": estimate.order, "kind": estimate.kind}
        yield {k: v for k, v in labels.items() if v is not None}, estimate, estimate.spans


def _document_of(text: Text, ends: Ints) -> Ints:
    return np.searchsorted(text.edges[1:], ends)


def _by_word(spans: Spans, starts: Ints, unit: str) -> tuple[Ints, Ints, Any]:
    """A word pays for the whitespace before it, and for the news that it has ended.

    For subwords that news is already in the word's last span. Otherwise it is the span of
    whitespace that follows. Whitespace after a document's last word belongs to none.
    """
    text = spans.text
    word_starts, word_ends = text.words()
    n_visible = np.concatenate([[0], np.cumsum(~is_space(text.array))])
    ends_word = (n_visible[spans.ends] == n_visible[starts]) & (unit != "subword")
    ends_word &= ~np.isin(starts, text.edges[:-1])
    word = np.searchsorted(word_ends, starts + ~ends_word)
    owners = np.append(_document_of(text, word_ends), -1)
    kept = owners[word] == _document_of(text, spans.ends)
    return word_starts, word_ends, np.bincount(word[kept], spans.bits[kept], len(word_ends))


def _document_totals(corpus: Corpus, spans: Spans) -> dict[str, Any]:
    text = spans.text
    document = _document_of(text, spans.ends)
    n_words = np.bincount(_document_of(text, text.words()[1]), minlength=text.n_documents)
    if corpus.line_end_is_word:
        n_words += np.add.reduceat(text.array == 0x0A, text.edges[:-1], dtype=np.int64)
    return {
        "bits": np.bincount(document, spans.bits),
        "side_bits": 0.0 if spans.side_bits is None else np.bincount(document, spans.side_bits),
        "n_bytes": np.diff(text.edges),
        "n_chars": np.add.reduceat(text.array & 0xC0 != 0x80, text.edges[:-1], dtype=np.int64),
        "n_words": n_words * corpus.alphabet.has_words,
        "n_units": np.bincount(document),
    }


def _by_field(documents: "pd.DataFrame", values: "pd.Series[Any]", name: str) -> "pd.DataFrame":
    """Its interval resamples the documents, in runs where they are many."""
    import pandas as pd

    rows = []
    for value, same in documents.groupby(values, dropna=False):
        runs = same.groupby(np.arange(len(same)) * MAX_BLOCKS // len(same)).sum()
        low, high = rate_interval(runs["bits"].to_numpy(), runs["n_chars"].to_numpy())
        totals = {column: same[column].sum() for column in _SUMMED}
        rows.append(
            {name: value, "n_documents": len(same), **totals, "ci_low": low, "ci_high": high}
        )
    return pd.DataFrame(rows).astype({"ci_low": float, "ci_high": float})


def _rates(totals: "pd.DataFrame", is_unspaced: bool) -> "pd.DataFrame":
    import pandas as pd

    from entrolab.frame import to_rows
    from entrolab.rows import rates

    found = pd.DataFrame([rates(r | {"unspaced": is_unspaced}) for r in to_rows(totals[_SUMMED])])
    return found.assign(normalised_probability=1 / found["perplexity"])
