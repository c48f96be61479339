"""From the contents of files or cells to documents, the same way for every container."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from entrolab.corpora.prompts import TURNS
from entrolab.corpora.readers.tabular import Columns
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError, require_choice, require_flag

Part = tuple[list[bytes], Columns]
"""Some texts, and fields with a value for each."""

_GUTENBERG_MARKER = re.compile(
    rb"\*\*\* ?(START|END) OF TH(?:E|IS) PROJECT GUTENBERG(?:[^*]{0,300}\*\*\*)?[^\n]*\n?"
)


@dataclass(frozen=True)
class Division:
    documents: str = "file"
    keep_gutenberg_licence: bool = False

    def __post_init__(self) -> None:
        require_choice("corpus.documents", self.documents, ("file", "line", "paragraph", "joined"))
        require_flag("corpus.keep_gutenberg_licence", self.keep_gutenberg_licence)

    def text(self, parts: Iterable[Part]) -> Text:
        documents: list[bytes] = []
        fields: Columns = {}
        for cells, columns in parts:
            if TURNS in columns and self.documents != "file":
                raise EntrolabError(
                    "A row with a prompt is one document. Leave out corpus.documents."
                )
            divided = [{0: cell} if TURNS in columns else self._divide(cell) for cell in cells]
            own_fields = {
                name: [value for value, own in zip(values, divided, strict=True) for _ in own]
                for name, values in columns.items()
            }
            if self.documents == "line":
                own_fields.setdefault("line", [line for own in divided for line in own])
            for name, values in own_fields.items():
                field = fields.setdefault(name, [])
                field += [None] * (len(documents) - len(field)) + values
            documents += chain.from_iterable(own.values() for own in divided)
        if self.documents == "joined":
            ended = (d if d.endswith(b"\n") else d + b"\n" for d in documents if d)
            return Text.of([b"".join(ended)])
        for field in fields.values():
            field += [None] * (len(documents) - len(field))
        turns = fields.pop(TURNS, None)
        pairs = zip(turns, documents, strict=True) if turns else ()
        is_chat = {own[0].role != "" if own else None for own, document in pairs if document}
        if len(is_chat) > 1:
            raise EntrolabError("Either every file holds chats or none does.")
        return Text.of(documents, fields, turns)

    def _divide(self, data: bytes) -> dict[int, bytes]:
        """Return the documents by number, which for lines is that in the file.

        The line breaks between documents, and blank lines, belong to none.
        """
        has_licence = not self.keep_gutenberg_licence and b" PROJECT GUTENBERG" in data
        books = _inside_gutenberg_markers(data) if has_licence else [slice(0, None)]
        if self.documents == "line":
            numbered = (
                enumerate(data[b].split(b"\n"), data.count(b"\n", 0, b.start) + 1) for b in books
            )
            return {number: line for number, line in chain(*numbered) if line.strip()}
        data = b"".join(data[book] for book in books)
        if self.documents == "paragraph":
            return dict(enumerate(filter(bytes.strip, re.split(rb"\n\s*\n", data.strip(b"\n")))))
        return {0: data}


def _inside_gutenberg_markers(data: bytes) -> list[slice]:
    """Return where the books of a Project Gutenberg file lie. Other text has no markers."""
    books = []
    start: int | None = 0
    inside = False
    for marker in _GUTENBERG_MARKER.finditer(data):
        opens = marker[1] == b"START"
        if start is not None and (inside or not opens):
            books.append(slice(start, marker.start()))
        start, inside = (marker.end() if opens else None), opens
    if start is not None:
        books.append(slice(start, None))
    return books
