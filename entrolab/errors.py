"""The one error that users are meant to see, and the checks on settings that raise it."""

import difflib
import re
from collections.abc import Collection, Iterable
from numbers import Integral, Real

_CREDENTIALS = (
    (re.compile(r"(://)[^/\s]+@"), r"\1"),
    (re.compile(r"(://[^\s?]+)\?[^\s'\")]+"), r"\1"),  # Signed addresses keep them in the query.
    (re.compile(r"\bhf_[A-Za-z0-9]{20,}|(?<=Bearer )\S+"), "…"),
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out control characters, so that a terminal does not obey them."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def without_credentials(text: str) -> str:
    for pattern, replacement in _CREDENTIALS:
        text = pattern.sub(replacement, text)
    return text


class EntrolabError(Exception):
    """Bad input or a bad setting. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(without_credentials(message))


class ReadError(EntrolabError):
    """A corpus's text cannot be had, whichever estimator asks for it."""


def first_line(error: BaseException) -> str:
    """Return the gist of another library's error."""
    return without_credentials(str(error)).strip().split("\n")[0] or type(error).__name__


def alternatives(typed: object, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, and lists them all."""
    names = sorted(known)
    near = difflib.get_close_matches(str(typed), names, n=1)
    guess = f"Did you mean {near[0]}? " if near else ""
    return f"{guess}The choices are {', '.join(names)}."


def require_choice(key: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise EntrolabError(f"{key}={value} is not known. {alternatives(value, choices)}")


def require_whole(key: str, value: object, least: int, most: int | None = None) -> None:
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= least and (most is None or number <= most):
            return
    limits = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise EntrolabError(f"{key} must be a whole number {limits}, not {value!r}.")


def require_number(key: str, value: object, least: float, most: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise EntrolabError(f"{key} must be a number from {least:g} to {most:g}, not {value!r}.")


def require_flag(key: str, value: object) -> None:
    if not isinstance(value, bool):
        raise EntrolabError(f"{key} must be true or false, not {value!r}.")
