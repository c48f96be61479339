"""Tables whose rows hold a prompt, or the messages of a chat, beside the text that is paid for."""

from typing import Any

import numpy as np

from entrolab.corpora.readers.tabular import Columns, cells_of, encoded, find_column
from entrolab.corpora.text import Turn
from entrolab.errors import EntrolabError

TURNS = "\0turns"
"""The column in which each row's turns travel from its table to its text."""
ASSISTANT = "assistant"
_UNREAD_KEYS = ("tool_calls", "function_call", "reasoning_content")


def prompted_cells(
    label: str, columns: Columns, column: str, prompt_column: str | None
) -> tuple[list[bytes], Columns]:
    """Return the texts that are paid for, and the other columns with any turns among them."""
    name, columns = find_column(label, columns, column, "corpus.column")
    cells, prompts = columns[name], [None] * len(columns[name])
    if prompt_column is not None:
        prompt_name, _ = find_column(label, columns, str(prompt_column), "corpus.prompt_column")
        if prompt_name == name:
            raise EntrolabError("corpus.prompt_column and corpus.column name the same column.")
        prompts = columns.pop(prompt_name)
    is_chat = any(map(_is_messages, cells)) or any(map(_is_messages, prompts))
    if not is_chat:
        texts, others = cells_of(label, columns, name)
        if prompt_column is not None:
            given = [_content(f"Row {i} of {label}", cell) for i, cell in enumerate(prompts, 1)]
            others[TURNS] = [(Turn("", g, len(t)),) for g, t in zip(given, texts, strict=True)]
        return texts, others
    texts, turns = [], []
    for number, (prompt, cell) in enumerate(zip(prompts, cells, strict=True), 1):
        row = f"Row {number} of {label}"
        own = [Turn(role, content, None) for role, content in _messages(row, prompt, "user")]
        messages = _messages(row, cell, ASSISTANT)
        own += [Turn(r, b"", len(c)) if r == ASSISTANT else Turn(r, c, None) for r, c in messages]
        texts.append(b"".join(content for role, content in messages if role == ASSISTANT))
        turns.append(tuple(own))
    if not any(texts):
        raise EntrolabError(f"No message in {label} has the role {ASSISTANT}, so none is paid for.")
    return texts, {other: v for other, v in columns.items() if other != name} | {TURNS: turns}


def _is_messages(cell: Any) -> bool:
    return isinstance(cell, list | tuple | np.ndarray) and len(cell) > 0 and type(cell[0]) is dict


def _messages(row: str, cell: Any, role_of_text: str) -> list[tuple[str, bytes]]:
    if not isinstance(cell, list | tuple | np.ndarray):
        return [] if cell is None else [(role_of_text, _content(row, cell))]
    for message in cell:
        is_whole = type(message) is dict and "content" in message
        if not is_whole or not isinstance(message.get("role"), str) or not message["role"]:
            raise EntrolabError(f"{row} has a message without role and content: {message!r:.40}")
        for key in _UNREAD_KEYS:
            if message.get(key) is not None and len(message[key]):
                raise EntrolabError(f"{row} has a message with {key}. Put that in its content.")
    return [(message["role"], _content(row, message["content"])) for message in cell]


def _content(row: str, cell: Any) -> bytes:
    if _is_messages(cell) and all(part.get("type") == "text" for part in cell):
        return b"".join(_content(row, part.get("text")) for part in cell)
    if not isinstance(cell, str | None):
        raise EntrolabError(f"{row} holds {cell!r:.40} in a prompt or a message, not text.")
    return encoded(cell or "")
