"""Sheets of a person's answers, a trial to a row."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from entrolab.arrays import Floats, Mask
from entrolab.corpora import Corpus
from entrolab.corpora.readers.sheets import Sheet, read_sheet
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError
from entrolab.estimator import Identity
from entrolab.runtime.digests import file_digest

MAX_RANK = 1 << 21  # Unicode has fewer characters.

_WHOLE = re.compile(r"([0-9]{1,12})(?:[.,]0{1,2})?")
_DECIMAL = re.compile(r"([0-9]*[.,]?[0-9]+(?:e[-+]?[0-9]{1,3})?) ?(%?)", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")


@dataclass(frozen=True)
class Trials:
    sheet: Sheet
    rows: list[int]
    """Those that have been answered."""

    @classmethod
    def read(cls, path: str | os.PathLike[str], column: str, text: Text) -> "Trials":
        sheet = read_sheet(Path(path).expanduser(), column)
        answers, begun = sheet.column(column) or [], sheet.column("wrong_guesses")
        rows = [i for i, answer in enumerate(answers) if answer.strip() or not (begun and begun[i])]
        if not rows:
            raise EntrolabError(f"{sheet.label} holds no finished trials.")
        if set(sheet.column("played_on") or []) - {text.tag}:
            raise EntrolabError(
                f"{sheet.label} was played on another text. "
                "Give the corpus, alphabet and split that `entrolab play` had."
            )
        return cls(sheet, rows)

    def has(self, column: str) -> bool:
        return self.sheet.column(column) is not None

    def numbers(self, column: str, least: float, most: float, is_whole: bool) -> Floats:
        cells, found = self.sheet.column(column) or [], []
        for row in self.rows:
            if (
                value := _number(cells[row].strip(), is_whole)
            ) is None or not least <= value <= most:
                kind = "a whole number" if is_whole else "a number with no thousands separator"
                raise EntrolabError(
                    f"Line {self.sheet.lines[row]} of {self.sheet.label} has {cells[row]!r:.40} as "
                    f"its {column}. It must be {kind}, from {least:g} to {most:g}."
                )
            found.append(value)
        return np.array(found)

    def by_order(self) -> Iterator[tuple[int | None, Mask]]:
        """Yield each N, one more than the letters shown, with a mask of its trials."""
        columns = (("context_length", 1), ("order", 0), ("n", 0))
        for column, shift in (pair for pair in columns if self.has(pair[0])):
            orders = self.numbers(column, 1 - shift, 10**9, is_whole=True) + shift
            yield from ((int(order), orders == order) for order in np.unique(orders))
            return
        yield None, np.ones(len(self.rows), np.bool_)


def sheet_identity(name: str, setting: str, path: str | os.PathLike[str]) -> Identity:
    sheet = Path(path).expanduser()
    return Identity(name, fingerprints={"trials": file_digest(sheet)}, locations={setting: sheet})


def count_chars(corpus: Corpus, split: str) -> int:
    """The trials are a sample of this text, so their rate is spread over it."""
    return int(corpus.sizes(split)[1, 0])


def _number(cell: str, is_whole: bool) -> float | None:
    if is_whole:
        return float(whole[1]) if (whole := _WHOLE.fullmatch(cell)) else None
    if _THOUSANDS.fullmatch(cell) and cell != "1.000":  # Or three decimals: there is no telling.
        return None
    found = _DECIMAL.fullmatch(cell)
    return float(found[1].replace(",", ".")) / (100 if found[2] else 1) if found else None
