"""`corpus=pydocs`: the language reference that ships with Python, so nothing is downloaded."""

from entrolab.corpora.corpus import Corpus
from entrolab.corpora.text import Text


def _read() -> Text:
    from pydoc_data.topics import topics

    # Topics quote each other at length. Dropping repeated paragraphs keeps test out of train.
    paragraphs = (p.strip("\n") for name in sorted(topics) for p in topics[name].split("\n\n"))
    distinct = dict.fromkeys(paragraph for paragraph in paragraphs if paragraph)
    return Text.of(["\n\n".join(distinct).encode() + b"\n"])


def pydocs(name: str = "pydocs") -> Corpus:
    return Corpus(name, {"all": _read})
