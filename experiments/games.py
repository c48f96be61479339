"""One trial of each game, at a terminal. Each yields its answer so far, for saving."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from entrolab.errors import printable

Answer = dict[str, str]

_STAKE = r"\s*(\S)\s*([0-9]+(?:\.[0-9]+)?)\s*%?,?"


def visible(text: str) -> str:
    return printable(text.replace(" ", "_"))


def _ask(prompt: str) -> str:
    return input(prompt).casefold()


def guess(letter: str, symbols: str, begun: Answer) -> Iterator[Answer]:
    """A letter that has been tried, or is not in the alphabet, costs no guess."""
    wrong = begun.get("wrong_guesses", "").removeprefix("not ").replace("_", " ")
    while True:
        typed = _ask(f"not {visible(wrong)}; guess> " if wrong else "guess> ").replace("_", " ")
        for tried in dict.fromkeys(c for c in typed if c in symbols and c not in wrong):
            if tried == letter:
                yield {"rank": str(len(wrong) + 1), "wrong_guesses": ""}
                print(f"Yes, {visible(letter)}, at guess {len(wrong) + 1}.")
                return
            wrong += tried
        if wrong:
            yield {"rank": "", "wrong_guesses": f"not {wrong.replace(' ', '_')}"}


def gamble(letter: str, symbols: str, _: Answer) -> Iterator[Answer]:
    while isinstance(shares := _shares(_ask("bets> "), symbols), str):
        print(shares)
    yield {"bet": f"{shares[letter]:.12g}"}
    gain = len(symbols) * shares[letter]
    print(f"It was {visible(letter)}. Your capital is multiplied by {gain:.3g}.")


def _shares(typed: str, symbols: str) -> dict[str, float] | str:
    """Of the capital, for every symbol; or what is wrong with these bets."""
    if not re.fullmatch(f"(?:{_STAKE})*", typed.strip()):
        return "Type letters and percentages, as in: e 40 t 25 _ 10"
    stakes = [(c.replace("_", " "), float(n) / 100) for c, n in re.findall(_STAKE, typed)]
    named = dict(stakes)
    if len(named) < len(stakes) or not named.keys() <= set(symbols):
        return "Name each letter at most once, and only letters of the alphabet."
    left, n_others = 1 - sum(named.values()), len(symbols) - len(named)
    if not all(named.values()) or (left < 1e-9 if n_others else abs(left) > 1e-9):
        return "Every letter needs some of the 100%: with nothing on the right one you are ruined."
    return {symbol: named.get(symbol) or left / n_others for symbol in symbols}


@dataclass(frozen=True)
class Game:
    trial: Callable[[str, str, Answer], Iterator[Answer]]
    columns: tuple[str, ...]
    """The first is filled when a trial is over."""
    sheet: str
    """The estimator's setting that names the file."""
    rules: str


GAMES = {
    "guessing": Game(
        guess,
        ("rank", "wrong_guesses"),
        "ranks",
        "Guess the next letter. Type one or several, likeliest first, then Enter. _ is the space.",
    ),
    "gambling": Game(
        gamble,
        ("bet",),
        "bets",
        "Bet percentages of your capital on the next letter, as in: e 40 t 25 _ 10. "
        "_ is the space. What is left is spread over the other letters.",
    ),
}
