"""Reading the training text first, for estimators that learn as they go."""

from entrolab.corpora import Corpus
from entrolab.errors import EntrolabError
from entrolab.estimator import Context

MOST_REREAD_BYTES = 10**9


def primer(corpus: Corpus, split: str, reach: int | None = None) -> bytes:
    """Return the training text, or its last `reach` bytes, to read before each document."""
    data, n_documents = corpus.split("train").data, corpus.split(split).n_documents
    data = data if reach is None else data[-reach:]
    if (n_documents - 1) * len(data) > MOST_REREAD_BYTES:
        raise EntrolabError(
            f"Priming would read the training text again for each of {n_documents:,} documents, "
            f"and the limit is {MOST_REREAD_BYTES / 1e9:.0f} GB in all. "
            "Use corpus.documents=joined, or estimator=kneser_ney."
        )
    return data


def primer_overlap(corpus: Corpus, split: str, context: Context) -> float:
    from .overlap import train_overlap

    return train_overlap(corpus.split("train"), corpus.split(split), context)
