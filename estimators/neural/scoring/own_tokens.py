"""A tokenizer's own output, for scores that are no code length and so need not spell the text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from entrolab.arrays import Floats, Ints
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError
from entrolab.estimator import Spans

MAX_UNKNOWN_SHARE = 0.5
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True, eq=False)
class Encoded:
    """One document. The special tokens that the tokenizer adds lie outside `first` to `stop`."""

    ids: Ints
    first: int
    stop: int
    words: Ints
    ends: Ints
    """The byte offset in the document at which each token ends."""


def encode(tokenizer: Any, documents: Sequence[bytes], are_targets: bool = False) -> list[Encoded]:
    if not tokenizer.is_fast:
        raise EntrolabError("This estimator needs a tokenizer with a tokenizer.json.")
    texts = [document.decode(errors="surrogateescape") for document in documents]
    readable = [_UNDECODED.sub("\ufffd", text) for text in texts]
    # Multilingual models mark a target with another language's token.
    given = {"text_target" if are_targets else "text": readable}
    found = tokenizer(**given, split_special_tokens=True, verbose=False).encodings
    return [_encoded(text, encoding) for text, encoding in zip(texts, found, strict=True)]


def encode_text(tokenizer: Any, text: Text, are_targets: bool = False) -> list[Encoded]:
    """Return each document's tokens. A prompt is tokenized apart, so that no token straddles."""
    if text.prompt_ends is None:
        return encode(tokenizer, list(text.documents()), are_targets)
    cuts = zip(text.documents(), (text.prompt_ends - text.edges[:-1]).tolist(), strict=True)
    halves = [half for document, cut in cuts for half in (document[:cut], document[cut:])]
    found = encode(tokenizer, halves, are_targets)
    return list(map(_after_prompt, found[::2], found[1::2], map(len, halves[::2])))


def _after_prompt(prompt: Encoded, own: Encoded, n_bytes: int) -> Encoded:
    def inserted(values: Ints, given: Ints) -> Ints:
        return np.insert(values, own.first, given[prompt.first : prompt.stop])

    given_ends = prompt.ends.copy()
    given_ends[prompt.stop - 1 :] = n_bytes
    words = np.where(own.words < 0, -1, own.words + len(prompt.words))
    ends = np.maximum(own.ends, 1) + n_bytes
    ends[: own.first] = 1
    stop = own.stop + prompt.stop - prompt.first
    return Encoded(
        inserted(own.ids, prompt.ids),
        own.first,
        stop,
        inserted(words, prompt.words),
        inserted(ends, given_ends),
    )


def _encoded(text: str, encoding: Any) -> Encoded:
    words = np.array([-1 if word is None else word for word in encoding.word_ids], np.int64)
    own = np.flatnonzero(words >= 0)
    first, stop = (int(own[0]), int(own[-1]) + 1) if len(own) else (0, 0)
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    is_byte = (points >= 0xDC80) & (points <= 0xDCFF)
    widths = 1 + np.searchsorted([0x80, 0x800, 0x10000], points, "right") * ~is_byte
    offsets = np.concatenate([[0], np.cumsum(widths)])
    ends = np.maximum.accumulate(offsets[[end for _, end in encoding.offsets]])
    return Encoded(np.array(encoding.ids, np.int64), first, stop, words, ends)


def unknown_share(tokenizer: Any, documents: Sequence[Encoded], what: str = "text") -> float:
    """Return the share of the tokens that are the unknown token. Past half, refuse the text."""
    ids = np.concatenate([d.ids[d.first : d.stop] for d in documents])
    share = np.count_nonzero(ids == tokenizer.unk_token_id) / max(1, len(ids))
    if share > MAX_UNKNOWN_SHARE:
        raise EntrolabError(
            f"{share:.0%} of the {what}'s tokens are {tokenizer.unk_token}: this model's "
            "vocabulary lacks its script. Choose an estimator.model that knows it."
        )
    return float(share)


def spans_of(text: Text, ends: Sequence[Ints], bits: Floats) -> Spans:
    """A document's last token also covers what follows it. One with no tokens costs nothing."""
    tiled = []
    for start, stop, own in zip(text.edges, text.edges[1:], ends, strict=False):
        tiled += [start + np.maximum(own[:-1], 1), [stop]]
    n_tokens = np.array([len(own) for own in ends])
    return Spans(
        text, np.concatenate(tiled), np.insert(bits, np.cumsum(n_tokens)[n_tokens == 0], 0)
    )
