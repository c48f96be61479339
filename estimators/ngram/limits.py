"""Refusing a counting job that cannot fit, before any work is done.

The bytes for each symbol are rounded up from measured peaks, less the text itself.
"""

from entrolab.corpora import Corpus
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError
from entrolab.runtime.machine import available_memory, require_memory

MAX_SYMBOLS = 2**32 - 2**16  # The index holds positions in 32 bits.
DEEPEST_KEY_SORT = 64  # Deeper, repetitive text takes so many rounds that a suffix array wins.

READING_BYTES = {"byte": 1, "char": 6, "word": 28, "subword": 40}
KEY_SORT_BYTES = 12
SUFFIX_ARRAY_BYTES = {"byte": 24, "char": 32, "word": 48, "subword": 32}
SCORING_BYTES = 100
ARPA_BYTES = 80
LIBRARY_BYTES_PER_ORDER = 12

ON_DISK = "estimator=kenlm with estimator.lmplz=lmplz trains on disk. Or use a shorter text."


def index_bytes(unit: str, order: int) -> int:
    return KEY_SORT_BYTES if order <= DEEPEST_KEY_SORT else SUFFIX_ARRAY_BYTES[unit]


def _count_symbols(text: Text, unit: str) -> int:
    if unit != "word":
        return len(text) // (3 if unit == "subword" else 1) + text.n_documents
    n_words = int(text.sizes(text.edges[[0, -1]], line_end_is_word=True)[2, 0])
    return n_words + text.data.count(b"\n") + 2 * text.n_documents


def require_capacity(corpus: Corpus, unit: str, costs: dict[str, int], way_out: str) -> None:
    """`costs` gives the bytes that the job takes for each symbol of a split, once it is read."""
    texts = {name: corpus.split(name) for name in costs}
    costs = {name: cost + READING_BYTES[unit] for name, cost in costs.items()}
    most = {name: 3 * len(text) for name, text in texts.items()}
    if (
        sum(most.values()) < MAX_SYMBOLS
        and sum(most[n] * costs[n] for n in costs) < available_memory()
    ):
        return
    if unit == "char" and all(text.data.isascii() for text in texts.values()):
        costs = {name: cost - READING_BYTES["char"] + 1 for name, cost in costs.items()}
    sizes = {name: _count_symbols(text, unit) for name, text in texts.items()}
    require_countable(sum(sizes.values()))
    work = f"Counting the {unit}s of {corpus.name}"
    require_memory(sum(sizes[name] * costs[name] for name in costs), work, way_out)


def require_countable(n_symbols: int) -> None:
    if n_symbols > MAX_SYMBOLS:
        raise EntrolabError(f"The n-gram estimators take at most {MAX_SYMBOLS:,} symbols.")
