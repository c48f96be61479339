"""Scripts that are written without spaces between words."""

import re

from entrolab.corpora.text import Text

N_SAMPLES, SAMPLE_BYTES = 64, 1024
LEAST_SHARE = 0.3

# Each with the longest that its words are on average, once a text has been segmented.
_SCRIPTS = (
    (re.compile("[\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]+"), 3),  # Kana, Han
    (re.compile("[\u0e00-\u109f\u1780-\u17ff]+"), 10),  # Thai, Lao, Tibetan, Myanmar, Khmer
)


def is_unspaced(text: Text) -> bool:
    """Judged from samples spread through the text."""
    starts = range(0, len(text), max(SAMPLE_BYTES, len(text) // N_SAMPLES))
    sample = b" ".join(text.data[start : start + SAMPLE_BYTES] for start in starts)
    if sample.isascii():
        return False
    words = [word.decode(errors="ignore") for word in sample.split()]
    for letters, longest_mean in _SCRIPTS:
        lengths = [n for word in words if (n := sum(map(len, letters.findall(word))))]
        if sum(lengths) > max(LEAST_SHARE * sum(map(len, words)), longest_mean * len(lengths)):
            return True
    return False
