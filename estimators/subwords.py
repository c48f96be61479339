"""Subword tokens that spell a text exactly.

A tokenizer may normalise, lower-case or drop what it is given. Here each token has a fixed spelling
in bytes. Where the tokenizer's own choice does not spell the text, other tokens are chosen that do.
A byte that no token spells is written as a special token, which ordinary text never produces,
and then costs 8 side bits. So the tokens and side bits always determine the text.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np

from entrolab.arrays import Floats, Ints, Mask
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError
from entrolab.estimator import Context

from .hub import Source
from .tokenizer_files import byte_level_letters, read_tokenizer

SIDE_BITS_PER_ESCAPE = 8.0

_ESCAPE = -1  # Indexes the last spelling, which is one byte long.
_CHUNK_BYTES = 1 << 14
_LONGEST_CHUNK_BYTES = 1 << 20
_LONGEST_MATCH_BYTES = 24
# Tokenizers start a new token at a lone space, so cutting there leaves their output unchanged.
_SAFE_CUT = re.compile(rb"(?<=\S)(?= \S)")


@dataclass(frozen=True, eq=False)
class Tokens:
    ids: Ints
    ends: Ints
    """The byte offset at which each token ends."""
    edges: Ints
    """Document i is `ids[edges[i]:edges[i + 1]]`."""
    side_bits: Floats
    is_paid: Mask
    """False for the tokens of a prompt."""


class Subwords:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        vocabulary: dict[str, int] = tokenizer.get_vocab()
        added = tokenizer.added_tokens_decoder
        special = {*tokenizer.all_special_ids, *(i for i, token in added.items() if token.special)}
        if len(vocabulary) <= len(special) + 1:
            raise EntrolabError(f"{tokenizer.name_or_path} has no tokenizer files.")
        self.names = [f"<unused {i}>" for i in range(max(vocabulary.values()) + 1)]
        self.spellings = [b""] * len(self.names) + [b"?"]
        spell = self._spelling_rule(vocabulary)
        for name, i in vocabulary.items():
            self.names[i] = name
            if i not in special:
                self.spellings[i] = name.encode() if i in added and " " in name else spell(name)
        self.special = frozenset(special)
        self.escape = next(
            (i for i in (tokenizer.unk_token_id, tokenizer.eos_token_id) if i is not None),
            min(special, default=None),
        )
        # Some tokenizers put a space before the text. It is then always there, so it is no part
        # of the text and carries no information.
        self.prefix = b" " if self._spell(self._tokenize([b"a"])[0]).startswith(b" ") else b""

    @classmethod
    def load(cls, source: Source, context: Context) -> "Subwords":
        def read() -> Subwords:
            if (tokenizer := read_tokenizer(source)) is None:
                raise EntrolabError(f"{source.name} has no tokenizer files.")
            return cls(tokenizer)

        return context.keep("tokenizer", source, read)

    def start_token(self, n_vocabulary: int, config: Any = None) -> int:
        """Return the first of BOS, EOS, a lone token past the last, and a line feed to exist."""
        roles = ("bos_token_id", "eos_token_id")
        choices = [
            getattr(owner, role, None) for owner in (self.tokenizer, config) for role in roles
        ]
        choices += [len(self.names)] * (n_vocabulary == len(self.names) + 1)
        for token in choices:
            if isinstance(token, int) and 0 <= token < n_vocabulary:
                return token
        if b"\n" not in self._by_spelling:
            raise EntrolabError("This model has no BOS or EOS token to score the first token from.")
        return self._by_spelling[b"\n"]

    def name(self, token: int) -> str:
        return self.names[token] if token < len(self.names) else f"<{token}>"

    def require_within(self, token: int, n_vocabulary: int) -> None:
        if token >= n_vocabulary:
            raise EntrolabError(
                f"The tokenizer does not fit the model: {self.name(token)} has id {token}, and the "
                f"model has {n_vocabulary} tokens. Set estimator.tokenizer to the model's own."
            )

    def encode(self, text: Text, continues: bool = False) -> Tokens:
        """With `continues` each document follows other tokens, and so gets no prefix."""
        prefix = b"" if continues else self.prefix
        cuts = text.edges[:-1] if text.prompt_ends is None else text.prompt_ends
        sections = (
            (prefix + text.data[start:cut], text.data[cut:end])
            if cut > start
            else (prefix + text.data[start:end],)
            for (start, end), cut in zip(pairwise(text.edges.tolist()), cuts.tolist(), strict=True)
        )
        chunks = chain.from_iterable(map(self._chunks, chain.from_iterable(sections)))
        parts = []
        while batch := list(islice(chunks, 512)):
            encoded = map(self._exact, batch, self._tokenize(batch, prefixed=True))
            parts.append(np.fromiter(chain.from_iterable(encoded), np.int32))
        ids = np.concatenate(parts)
        ends = np.cumsum(np.array([len(spelling) for spelling in self.spellings])[ids])
        shifts = len(prefix) * np.arange(text.n_documents + 1)
        edges = np.searchsorted(ends, text.edges + shifts, side="right")
        ends -= np.repeat(shifts[1:], np.diff(edges))
        # A token that spells only the prefix must still end inside its own document.
        ends[edges[:-1]] = np.maximum(ends[edges[:-1]], text.edges[:-1] + 1)
        escaped = ids == _ESCAPE
        if escaped.any():
            if self.escape is None:
                raise EntrolabError(
                    f"The tokenizer cannot spell the byte at offset {ends[escaped][0] - 1}, "
                    "and has no special token to stand in for it."
                )
            ids[escaped] = self.escape
        return Tokens(ids, ends, edges, escaped * SIDE_BITS_PER_ESCAPE, text.is_paid(ends))

    def _spelling_rule(self, vocabulary: dict[str, int]) -> Any:
        probe = "".join(self.tokenizer.tokenize("a é"))
        if "Ġ" in probe or "Ã" in probe:
            letters = byte_level_letters()

            def byte_level(name: str) -> bytes:
                raw = name.translate(letters)
                return raw.encode("latin-1" if max(raw, default="") <= "ÿ" else "utf-8")

            return byte_level
        if "▁" not in probe and "##s" in vocabulary:  # WordPiece marks what continues a word.
            return lambda name: (name[2:] if name.startswith("##") else " " + name).encode()

        def sentence_piece(name: str) -> bytes:
            if re.fullmatch("<0x[0-9A-F]{2}>", name):
                return bytes.fromhex(name[3:5])
            return name.replace("▁", " ").replace("</w>", " ").encode()

        return sentence_piece

    def _chunks(self, document: bytes) -> Iterator[bytes]:
        """Yield short chunks, which tokenize on all cores and in little memory."""
        start = 0
        while start < len(document):
            end = start + _LONGEST_CHUNK_BYTES
            if cut := _SAFE_CUT.search(document, start + _CHUNK_BYTES, end):
                end = cut.start()
            elif end < len(document):
                end = max(document.rfind(b"\n", start + _CHUNK_BYTES, end) + 1, 0) or end
            yield document[start:end]
            start = end

    def _tokenize(self, chunks: Sequence[bytes], prefixed: bool = False) -> list[list[int]]:
        prefix = self.prefix if prefixed else b""
        texts = [chunk.removeprefix(prefix).decode(errors="replace") for chunk in chunks]
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return self.tokenizer(texts, return_attention_mask=False, **options)["input_ids"]

    def _spell(self, ids: list[int]) -> bytes:
        return b"".join([self.spellings[i] for i in ids])

    def _spells(self, chunk: bytes, ids: list[int]) -> bool:
        return self._spell(ids) == chunk and self.special.isdisjoint(ids)

    def _exact(self, chunk: bytes, ids: list[int]) -> list[int]:
        if self._spells(chunk, ids):
            return ids
        words = _SAFE_CUT.split(chunk)
        return list(chain.from_iterable(map(self._respell, words, self._tokenize(words, True))))

    def _respell(self, word: bytes, ids: list[int]) -> list[int]:
        """Keep the tokens that match at either end, and spell the middle by longest match."""
        ids = [i for i in ids if self.spellings[i]]
        start, end, first, last = 0, len(word), 0, len(ids)
        while first < last and word.startswith(self.spellings[ids[first]], start):
            start += len(self.spellings[ids[first]])
            first += 1
        while first < last and word.endswith(self.spellings[ids[last - 1]], start, end):
            last -= 1
            end -= len(self.spellings[ids[last]])
        middle = []
        while start < end:
            stops = range(min(end, start + _LONGEST_MATCH_BYTES), start, -1)
            matches = (word[start:stop] for stop in stops if word[start:stop] in self._by_spelling)
            middle.append(self._by_spelling.get(next(matches, b""), _ESCAPE))
            start += len(self.spellings[middle[-1]])
        return ids[:first] + middle + ids[last:]

    @cached_property
    def _by_spelling(self) -> dict[bytes, int]:
        return {spelling: i for i, spelling in enumerate(self.spellings[:-1]) if spelling}
