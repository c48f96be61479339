"""Which tokens each pass of a model reads and scores. Pure arithmetic, with no torch."""

from collections.abc import Iterator
from typing import NamedTuple

CHAIN_WINDOWS = 32  # A chain scores this many windows' worth of tokens.


class Window(NamedTuple):
    """Reads `tokens[start:end - 1]`, after any start token, and scores `tokens[first:end]`."""

    start: int
    first: int
    end: int
    has_start_token: bool

    @property
    def n_inputs(self) -> int:
        return self.has_start_token + self.end - 1 - self.start

    @property
    def n_targets(self) -> int:
        return self.end - self.first


def strided(begin: int, stop: int, window: int, stride: int) -> Iterator[Window]:
    """Every token from `begin` to `stop` is scored once, after as many tokens as will fit.

    Ten tokens at window 4 and stride 2, with ^ for the start token:

        reads   ^ 0 1 2     ^ 2 3 4     ^ 4 5 6     ^ 6 7 8
        scores  0 1 2 3         4 5         6 7         8 9
    """
    first, end = begin, min(begin + window, stop)
    while first < stop:
        yield Window(max(begin, end - window), first, end, True)
        first, end = end, min(end + stride, stop)


def chains(begin: int, stop: int, window: int, stride: int) -> list[list[Window]]:
    """Return the strided windows in chains, along which the KV cache is carried.

    Starting afresh now and then costs about 1% more time, and lets a job resume or be split.
    """
    plan = list(strided(begin, stop, window, stride))
    length = CHAIN_WINDOWS * window // stride
    return [plan[i : i + length] for i in range(0, len(plan), length)]


def lm_eval(begin: int, stop: int, window: int, stride: int) -> Iterator[Window]:
    """lm-evaluation-harness: disjoint windows, and a start token only in the first."""
    for start, first, end, _ in strided(begin, stop, window, window):
        yield (
            Window(start, first, end, True)
            if first == begin
            else Window(start - 1, first, end, False)
        )


def llama_cpp(begin: int, stop: int, window: int, has_bos: bool) -> Iterator[Window]:
    """llama-perplexity: disjoint windows, whole ones only, each scored after its middle token.

    If the tokenizer adds BOS, that takes the place of each window's first token.
    """
    for start in range(begin, stop - window + 1, window):
        if window > 2:
            yield Window(start + has_bos, start + window // 2 + 1, start + window, has_bos)


def hf_guide(begin: int, stop: int, window: int, stride: int) -> Iterator[Window]:
    """The transformers guide: no start token, so the token that opens a window is not scored."""
    scored_to = begin
    for start in range(begin, stop, stride):
        end = min(start + window, stop)
        if end > start + 1:
            yield Window(start, max(scored_to, start + 1), end, False)
        scored_to = end
        if end == stop:
            return


def hf_guide_weight(window: Window) -> int:
    """The guide weights a window's mean loss by its new tokens less one, even if all count."""
    return window.n_targets - (window.first > window.start + 1)
