"""ARPA files, and the names that symbols have in them."""

import re
from typing import BinaryIO

import numpy as np

from entrolab.arrays import Floats, Ints, Mask

from ..compiled import kernel
from .held_out import HeldOut
from .smoothing import Counts
from .symbols.strings import BOUNDARY, LINE_END, Strings

DECIMALS = 7
LINES_AT_ONCE = 1 << 16

_NEVER = 1e-99  # By convention, log10 of an impossible symbol's probability is −99.
_NUMBER_BYTES = 1 + 3 + 1 + DECIMALS
_NEEDS_ESCAPE = re.compile(rb"[\x00-\x20\x7f]|^<0x|^(?:<s>|</s>|<unk>|<UNK>)\Z")


def name_of(symbol: bytes) -> bytes:
    """KenLM reserves a few names, splits on whitespace and stops at NUL. Those are given in hex."""
    if _NEEDS_ESCAPE.search(symbol) or (len(symbol) == 1 and not symbol.isascii()):
        return b"<0x%s>" % symbol.hex().upper().encode()
    return symbol


def symbol_names(held_out: HeldOut) -> list[bytes]:
    names = [name_of(symbol) for symbol in held_out.units.vocabulary.to_list()]
    names[BOUNDARY] = b"<s>"
    if held_out.has_sentences:
        names[LINE_END] = b"</s>"
    return names


class ArpaWriter:
    """Writes the model of any order up to `max_order`, from the training text of `held_out`."""

    def __init__(self, held_out: HeldOut, max_order: int) -> None:
        self.held_out = held_out
        self.symbols = held_out.units.symbols[: held_out.n_train]
        self.names = symbol_names(held_out)
        self._packed_names = Strings.of(self.names)
        # With every training position a query, each n-gram finds its numbers at any occurrence.
        self.counts = Counts.of(self.symbols, len(self.symbols), 0, max_order, held_out.context)

    def write(self, order: int, file: BinaryIO) -> tuple[int, ...]:
        """Return the lengths that took the fallback discounts."""
        level = self.counts.level(1, self.counts.floor(self.held_out.n_symbols), order == 1)
        unseen = self._unseen_unigrams(level.backoffs[1])
        sizes = [int(self._last_occurrences(n).sum()) for n in range(1, order + 1)]
        sizes = [size for size in sizes if size]  # Sequences may all be shorter than the order.
        sizes[0] += len(unseen)
        file.write(b"\\data\\\n")
        file.writelines(b"ngram %d=%d\n" % pair for pair in enumerate(sizes, 1))
        with self.held_out.context.progress("Writing ARPA", sum(sizes)) as advance:
            for n, size in enumerate(sizes, 1):
                file.write(b"\n\\%d-grams:\n" % n)
                starts = self.counts.index.positions[self._last_occurrences(n)].astype(np.int64)
                probabilities, backoffs = level.probabilities[starts + n - 1], None
                if n == 1:
                    probabilities[0] = 1.0  # <s>, which sorts first.
                    file.writelines(unseen)
                if n < len(sizes):
                    level = self.counts.level(n + 1, level, is_top=n + 1 == order)
                    backoffs = np.append(level.backoffs, 1.0)[starts + n]
                self._write_lines(file, n, starts, probabilities, backoffs)
                advance(size)
        file.write(b"\n\\end\\\n")
        return level.fell_back

    def _last_occurrences(self, n: int) -> Mask:
        """By rank. The last occurrence is followed by a symbol if any is, so it has the backoff."""
        index = self.counts.index
        return (index.suffix_length >= n) & (index.lcp[1:] < n)

    def _unseen_unigrams(self, backoff: float) -> list[bytes]:
        held_out = self.held_out
        floor = backoff / held_out.n_symbols
        listed = {b"<unk>": _NEVER if held_out.units.closed else floor}
        if not held_out.has_sentences:
            listed[b"</s>"] = _NEVER
        listed |= {self.names[i]: floor for i in np.flatnonzero(held_out.known & ~held_out.seen)}
        return [b"%.*f\t%s\n" % (DECIMALS, np.log10(p), name) for name, p in listed.items()]

    def _write_lines(
        self, file: BinaryIO, n: int, starts: Ints, probabilities: Floats, backoffs: Floats | None
    ) -> None:
        names, context = self._packed_names, self.held_out.context
        lengths = names.lengths

        def lines(first: int) -> Ints:
            part = slice(first, first + LINES_AT_ONCE)
            grams = self.symbols[starts[part, None] + np.arange(n)].astype(np.uint32)
            logs = np.log10(probabilities[part])
            backoff_logs = np.zeros(0) if backoffs is None else np.log10(backoffs[part])
            size = lengths[grams].sum() + len(grams) * (n + 2 * _NUMBER_BYTES + 2)
            out = np.empty(size, np.uint8)
            return out[: _format(grams, names.data, names.edges, logs, backoff_logs, out)]

        firsts = range(0, len(starts), LINES_AT_ONCE)
        for i in range(0, len(firsts), 4 * context.threads):
            file.writelines(
                part.data for part in context.map(lines, firsts[i:][: 4 * context.threads])
            )


@kernel
def _put_log(value: float, out: Ints, at: int) -> int:
    """A logarithm from −999 to 0, with fixed decimals."""
    digits = int(-value * 10**DECIMALS + 0.5)
    if digits <= 0:
        out[at] = ord("0")
        return at + 1
    n_whole = 1 + (digits >= 10 ** (DECIMALS + 1)) + (digits >= 10 ** (DECIMALS + 2))
    out[at], out[at + 1 + n_whole] = ord("-"), ord(".")
    end = at + 2 + n_whole + DECIMALS
    for i in range(DECIMALS + n_whole):
        out[end - 1 - i - (i >= DECIMALS)] = ord("0") + digits % 10
        digits //= 10
    return end


@kernel
def _format(
    grams: Ints, names: Ints, edges: Ints, logs: Floats, backoffs: Floats, out: Ints
) -> int:
    at = 0
    for line in range(len(grams)):
        at = _put_log(logs[line], out, at)
        for i in range(grams.shape[1]):
            out[at] = ord(" ") if i else ord("\t")
            at += 1
            for k in range(edges[grams[line, i]], edges[grams[line, i] + 1]):
                out[at] = names[k]
                at += 1
        if len(backoffs):
            out[at] = ord("\t")
            at = _put_log(backoffs[line], out, at + 1)
        out[at] = ord("\n")
        at += 1
    return at
