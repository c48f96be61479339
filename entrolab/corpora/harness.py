"""WikiText as the `wikitext` task of lm-evaluation-harness has it.

The task scores each article with its tokenization partly undone, but divides by the bytes and
words of the tokenized original. Its figures are therefore no code lengths of either text.
"""

import re
from collections.abc import Iterator
from functools import partial

from entrolab.corpora.corpus import ORIGINAL_SIZES, Corpus
from entrolab.corpora.text import Text

_ENCLOSURES = ("()", "[]", "{}", '""', "''")


def harness_articles(name: str, original: str) -> Corpus:
    from entrolab.corpora.loading import load_corpus

    corpus = load_corpus(original)
    sources = {split: partial(_read, corpus, split) for split in corpus.sources}
    return Corpus(name, sources, divides_by_original=True)


def _read(corpus: Corpus, split: str) -> Text:
    originals = list(articles(corpus.split(split).data.decode()))
    sizes = (
        [len(article.encode()) for article in originals],
        [len(article) for article in originals],
        # The task counts the pieces between whitespace, and so an empty one at either end.
        [len(re.findall(r"\s+", article)) + 1 for article in originals],
    )
    documents = (detokenized(article).encode() for article in originals)
    return Text.of(documents, dict(zip(ORIGINAL_SIZES, sizes, strict=True)))


def articles(text: str) -> Iterator[str]:
    """Cut before each line of the form ` = Title = `, dropping the line feed there."""
    pieces = re.split(r"\n(?=[ ]*= (?!=)(?:.* )?(?<!= )= *$)", text, flags=re.MULTILINE)
    return (piece for piece in pieces if piece.strip())


def detokenized(article: str) -> str:
    """Close up the spaces that the task does. The order matters, as each step sees the last's."""
    text = article.replace("s '", "s'")
    for mark in "-,.":
        text = text.replace(f" @{mark}@ ", mark)
    for mark in ":;.!?,":
        text = text.replace(f" {mark} ", f"{mark} ")
    for pair in _ENCLOSURES:
        opening, closing = map(re.escape, pair)
        enclosed = f"{opening}([^{closing}]*){closing}"
        text = re.sub(enclosed, lambda found: found[1].strip().join(pair), text)  # noqa: B023
    for level in (4, 3, 2):
        text = text.replace(" ".join("=" * level), "=" * level)
    for spaced in (" ° ", " \n", "\n "):
        text = text.replace(spaced, spaced.strip(" "))
    return text.replace(" N ", " 1 ").replace(" 's", "'s")
