"""Prompts, for any estimator that gives spans: it scores them too, and their spans are dropped."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from entrolab.corpora import Corpus
from entrolab.corpora.text import Text, is_space
from entrolab.errors import EntrolabError
from entrolab.estimator import ChatEstimator, Context, Estimate, Identity, Spans
from entrolab.jobs.folds import Scoring


def given_prompts(
    scoring: Scoring, identity: Identity, estimator: Any, corpus: Corpus, context: Context
) -> Iterator[Estimate]:
    """An estimator that learns does so from the training text's prompts too."""
    texts = {name: corpus.split(name) for name in (estimator.split, *identity.learns_from)}
    if any(text.is_chat for text in texts.values()):
        if not (isinstance(estimator, ChatEstimator) and estimator.reads_chats):
            raise EntrolabError(
                f"{identity.name} has no chat template to render messages with. Use "
                "estimator=transformer, or give the prompts as text in corpus.prompt_column."
            )
        yield from scoring(estimator, corpus, context)
        return
    whole = {name: _with_prompts(text) for name, text in texts.items()}
    read = replace(corpus, fold=None, train_fraction=None).with_texts(whole)
    for estimate in scoring(estimator, read, context):
        if estimate.spans is None:
            raise EntrolabError(
                f"This {identity.name} gives no costs within a document, so those of the prompts "
                "cannot be left out. Use another estimator, such as context_mixing or kneser_ney."
            )
        spans = _paid_spans(estimate.spans, texts[estimator.split], identity.name)
        # A shard's spans cover the others' parts too, so it counts its own paid units itself.
        n_units = estimate.n_units if identity.shard else len(spans.ends)
        yield replace(estimate, spans=spans, n_units=n_units)


def _with_prompts(text: Text) -> Text:
    prompts = [turns[0].given for turns in text.turns] if text.turns else [b""] * text.n_documents
    whole = replace(text, turns=None).with_documents(
        [prompt + document for prompt, document in zip(prompts, text.documents(), strict=True)]
    )
    return replace(whole, prompt_ends=whole.edges[:-1] + [len(prompt) for prompt in prompts])


def _paid_spans(spans: Spans, text: Text, name: str) -> Spans:
    """A word's span may begin with the whitespace that ends its prompt, but with nothing else."""
    whole = spans.text
    assert whole.prompt_ends is not None
    is_paid = whole.is_paid(spans.ends)
    starts, ends = np.append(0, spans.ends[:-1])[is_paid], spans.ends[is_paid]
    document = whole.document_of(ends)
    n_visible = np.append(0, np.cumsum(~is_space(whole.array)))
    if (n_visible[starts] < n_visible[whole.prompt_ends[document]]).any():
        raise EntrolabError(
            f"A unit of {name} reaches from a prompt into its text. "
            "End each prompt with a space or a line break."
        )
    return Spans(
        text,
        ends - (whole.edges - text.edges)[document + 1],
        spans.bits[is_paid],
        None if spans.side_bits is None else spans.side_bits[is_paid],
        {column: values[is_paid] for column, values in spans.columns.items()},
    )
