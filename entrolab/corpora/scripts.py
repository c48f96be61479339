"""Whether the runs between a text's whitespace are words."""

import re
import unicodedata
from collections import Counter
from itertools import pairwise

from entrolab.corpora.text import N_SAMPLES, Text

SAMPLE_BYTES = 1024
LEAST_SHARE = 0.3
LONGEST_WORD = 40
SHORTEST_FIXED_WIDTH = 8

# Each with the longest that its words are on average, once a text has been segmented.
_SCRIPTS = (
    (re.compile("[\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]+"), 3),  # Kana, Han
    (re.compile("[\u0e00-\u109f\u1780-\u17ff]+"), 10),  # Thai, Lao, Tibetan, Myanmar, Khmer
)


def is_unspaced(text: Text) -> bool:
    """Tell from samples of the text whether its runs are anything but words."""
    if text.is_binary:
        return True
    runs = [run.decode(errors="ignore") for run in _sampled_runs(text)]
    lengths = Counter(map(len, runs))
    n_chars = sum(length * n for length, n in lengths.items())
    # DNA and base64 come in long runs, or in lines or groups of one width.
    if 2 * sum(length * n for length, n in lengths.items() if length > LONGEST_WORD) > n_chars:
        return True
    if any(w >= SHORTEST_FIXED_WIDTH and n > max(20, 0.8 * len(runs)) for w, n in lengths.items()):
        return True
    sample = " ".join(runs)
    if _count_parts(sample) > 2 * len(runs) + 4:
        return True
    for letters, longest_mean in () if sample.isascii() else _SCRIPTS:
        counts = [n for run in runs if (n := sum(map(len, letters.findall(run))))]
        if sum(counts) > max(LEAST_SHARE * n_chars, longest_mean * len(counts)):
            return True
    return False


def _sampled_runs(text: Text) -> list[bytes]:
    """The edge of a document ends a run, as whitespace does."""
    runs = []
    for start in range(0, len(text), max(SAMPLE_BYTES, len(text) // N_SAMPLES)):
        first, last = text.edges.searchsorted([start, start + SAMPLE_BYTES])
        cuts = [start, *text.edges[first:last].tolist(), start + SAMPLE_BYTES]
        runs += [run for a, b in pairwise(cuts) for run in text.data[a:b].split()]
    return runs


def _count_parts(sample: str) -> int:
    """Count the words there would be if its commonest mark divided them, as ፡ does in Amharic."""
    marks = (c for c in set(sample) - {" "} if unicodedata.category(c)[0] in "PSZ" or c == "\u200b")
    divider = max(marks, key=lambda mark: (sample.count(mark), mark), default=" ")
    return len([part for part in sample.replace(divider, " ").split(" ") if part])
