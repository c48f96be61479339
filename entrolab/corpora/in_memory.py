"""A corpus from strings that a program already holds."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from entrolab.corpora.corpus import Corpus
from entrolab.corpora.documents import Division
from entrolab.corpora.prompts import prompted_cells
from entrolab.corpora.readers.tabular import Columns
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError


def memory_corpus(
    name: str = "texts",
    column: str = "text",
    documents: str = "file",
    prompt_column: str | None = None,
    **splits: Any,
) -> Corpus:
    """Each split is a list of strings, a pandas Series or a DataFrame."""
    division = Division(documents)

    def read(columns: Columns) -> Text:
        return division.text([prompted_cells(name, columns, column, prompt_column)])

    sources = {split: partial(read, _columns(texts, column)) for split, texts in splits.items()}
    return Corpus(name, sources)


def _columns(texts: Any, column: str) -> Columns:
    if hasattr(texts, "notna"):  # pandas has several ways to say that a value is missing.
        texts = texts.astype(object).where(texts.notna(), None)
    if hasattr(texts, "columns"):
        return {str(name): texts[name].tolist() for name in texts.columns}
    if not isinstance(texts, Iterable) or isinstance(texts, str | bytes | dict | set):
        raise EntrolabError(
            f"Give every split as a list of strings, a Series or a DataFrame, not {texts!r:.40}."
        )
    return {column: list(texts)}
