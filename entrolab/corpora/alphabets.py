"""Alphabets. Each defines another text, with its own digest."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError, require_choice

MAX_SHARE_OF_LETTERS_LOST = 0.01

_A_TO_Z = string.ascii_lowercase.encode()
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")
_ASCII_NON_LETTERS = bytes(byte for byte in range(128) if byte not in _A_TO_Z)
_TO_SPACES = bytes.maketrans(_ASCII_NON_LETTERS, b" " * len(_ASCII_NON_LETTERS))
_LOST = "\x01"  # Stands for a letter outside a to z until it has been counted.


class _Table(dict[int, str]):
    """A table for `str.translate` that asks its rule once for each distinct character."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self.rule = rule

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, self.rule(chr(code)))

    def apply(self, text: str) -> str:
        return _BEYOND_ASCII.sub(lambda run: run[0].translate(self), text)


def _without_accents(char: str) -> str:
    parts = unicodedata.normalize("NFD", char)
    bases = (part for part in parts if unicodedata.category(part)[0] != "M")
    return "".join(base if base.isascii() else _LOST for base in bases)


_LETTERS = _Table(lambda char: char if unicodedata.category(char)[0] in "LM" else " ")
_UNACCENTED = _Table(_without_accents)


def _letters(document: bytes) -> bytes:
    # Folding the case can undo the normal form, hence the second pass.
    text = unicodedata.normalize("NFC", document.decode(errors="replace")).casefold()
    return _LETTERS.apply(unicodedata.normalize("NFC", text)).encode().translate(_TO_SPACES)


def _single_spaced(text: Text) -> Text:
    space = text.array == 0x20
    repeated = space & np.roll(space, 1)
    repeated[text.edges[:-1]] = False
    edges = text.edges - np.searchsorted(np.flatnonzero(repeated), text.edges)
    return replace(text, data=text.array[~repeated].tobytes(), edges=edges)


@dataclass(frozen=True)
class Alphabet:
    """
    raw        the text as it is
    letters    any script's letters and marks, NFC and case-folded; other runs become one space
    shannon27  the same with accents folded, and only a to z kept
    shannon26  shannon27 without the spaces
    """

    name: str = "raw"

    def __post_init__(self) -> None:
        require_choice("alphabet", self.name, ("raw", "letters", "shannon27", "shannon26"))

    @property
    def symbols(self) -> bytes | None:
        """Every symbol of a closed alphabet, or None for an open one."""
        return {"shannon27": b" " + _A_TO_Z, "shannon26": _A_TO_Z}.get(self.name)

    @property
    def has_words(self) -> bool:
        return self.name != "shannon26"

    def require_words(self) -> None:
        if not self.has_words:
            raise EntrolabError(f"alphabet={self.name} has no spaces, and so no words.")

    def apply(self, text: Text) -> Text:
        if self.name == "raw":
            return text
        if text.turns:
            raise EntrolabError("Prompts and chats are measured as they are. Use alphabet=raw.")
        documents = [_letters(document) for document in text.documents()]
        if self.symbols is not None:
            documents = self._a_to_z(documents)
        return _single_spaced(text.with_documents(documents))

    def _a_to_z(self, documents: list[bytes]) -> list[bytes]:
        folded = [_UNACCENTED.apply(document.decode()) for document in documents]
        n_lost = sum(document.count(_LOST) for document in folded)
        n_letters = sum(len(document) - document.count(" ") for document in folded)
        if n_lost > MAX_SHARE_OF_LETTERS_LOST * n_letters:
            beyond = "".join(_BEYOND_ASCII.findall(b"".join(documents).decode()))
            lost = [c for c, _ in Counter(beyond).most_common() if _LOST in _without_accents(c)]
            raise EntrolabError(
                f"alphabet={self.name} would lose {n_lost / n_letters:.1%} of this text's letters "
                f"({', '.join(lost[:3])}). Use alphabet=letters, which keeps any script."
            )
        dropped = b"" if self.has_words else b" " + _LOST.encode()
        return [document.encode().translate(_TO_SPACES, dropped) for document in folded]
