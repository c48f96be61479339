"""Chats in the model's own template. The assistant's turns and their ends are paid for."""

import datetime
from itertools import pairwise
from typing import Any

import numpy as np
from jinja2 import TemplateError

from entrolab.corpora.text import Text, Turn
from entrolab.errors import EntrolabError, first_line

from ...subwords import Subwords, Tokens

_SLOT = "\ue000reply\ue001"  # Private-use characters, which no template acts on.
_TODAY = datetime.date(2025, 1, 1)  # Some templates write the date, which would change the bits.


def chat_template(subwords: Subwords) -> str:
    if not subwords.tokenizer.chat_template:
        raise EntrolabError(
            "This model's tokenizer has no chat template. Use an instruction-tuned model or its "
            "estimator.tokenizer, or give the prompts as text in corpus.prompt_column."
        )
    return str(subwords.tokenizer.chat_template)


def encode_chats(subwords: Subwords, text: Text, start_token: int) -> tuple[Tokens, int]:
    """Return the tokens, and the start token: the template's own first, if it always is the same.

    A token that is not paid for, or that ends a turn, spells none of the text.
    """
    assert text.turns is not None
    chat_template(subwords)
    markups = [
        _markup(subwords.tokenizer, turns, at + 1)
        for turns, at in zip(text.turns, text.positions, strict=True)
    ]
    lengths = [turn.n_paid for turns in text.turns for turn in turns if turn.n_paid is not None]
    offsets = np.cumsum([0, *lengths]).tolist()
    # A space that the template writes before a reply belongs to the reply's first token.
    before = [piece for markup in markups for piece in markup[:-1]]
    spaces = [piece.endswith(" ") and n > 0 for piece, n in zip(before, lengths, strict=True)]
    spelled = Text.of(
        b" " * s + text.data[a:b] for s, (a, b) in zip(spaces, pairwise(offsets), strict=True)
    )
    replies = subwords.encode(spelled, continues=True)
    reply_numbers = dict(zip(spelled.positions.tolist(), range(spelled.n_documents), strict=True))

    documents, number = [], 0
    for markup, first in zip(markups, text.edges.tolist(), strict=False):
        parts = []
        for i, piece in enumerate(markup):
            has_reply = i + 1 < len(markup)
            trimmed = piece[:-1] if has_reply and spaces[number] else piece
            parts.append(_markup_rows(subwords, trimmed, offsets[number], ends_turn=i > 0))
            if has_reply and (k := reply_numbers.get(number)) is not None:
                own = slice(*replies.edges[k : k + 2])
                ends = replies.ends[own] - spelled.edges[k + 1] + offsets[number + 1]
                parts.append([replies.ids[own], ends, replies.side_bits[own], np.ones(len(ends))])
            number += has_reply
        rows = np.concatenate(parts, axis=1)
        rows[1] = np.maximum(rows[1], first + 1)  # A span ends inside its own document.
        documents.append(rows)
    openings = {(int(rows[0, 0]), bool(rows[3, 0])) for rows in documents}
    if len(openings) == 1 and not (opening := openings.pop())[1]:
        start_token, documents = opening[0], [rows[:, 1:] for rows in documents]
    ids, ends, side_bits, is_paid = np.concatenate(documents, axis=1)
    edges = np.cumsum([0, *(rows.shape[1] for rows in documents)])
    return Tokens(
        ids.astype(np.int32), ends.astype(np.int64), edges, side_bits, is_paid > 0
    ), start_token


def _markup(tokenizer: Any, turns: tuple[Turn, ...], row: int) -> list[str]:
    """Return the rendered chat, cut where the replies go. What follows the last has no effect."""
    last = max(i for i, turn in enumerate(turns) if turn.n_paid is not None)
    messages = [
        {"role": t.role, "content": t.given.decode(errors="replace") if t.n_paid is None else _SLOT}
        for t in turns[: last + 1]
    ]
    try:
        rendered = tokenizer.apply_chat_template(
            messages, tokenize=False, strftime_now=_TODAY.strftime
        )
    except (TemplateError, TypeError, ValueError) as error:
        raise EntrolabError(f"The chat template refuses row {row}: {first_line(error)}") from None
    if rendered.count(_SLOT) != sum(turn.n_paid is not None for turn in turns):
        raise EntrolabError(f"The chat template does not write each reply of row {row} once.")
    return rendered.split(_SLOT)


def _markup_rows(subwords: Subwords, markup: str, offset: int, ends_turn: bool) -> Any:
    """Return rows of ids, ends, side bits and what is paid. A turn ends with a special token."""
    ids = subwords.tokenizer.encode(markup, add_special_tokens=False, verbose=False)
    last_paid = next((i for i, token in enumerate(ids) if token in subwords.special), 0)
    is_paid = (np.arange(len(ids)) <= last_paid) & ends_turn
    return [ids, np.full(len(ids), offset), np.zeros(len(ids)), is_paid]
