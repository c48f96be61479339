"""Lines for the person at the terminal. They go to standard error; tables do not."""

import codecs
import sys

from entrolab.errors import printable

SPELLED_OUT = "entrolab.spelled_out"
"""The error handler for output whose encoding lacks a character, as cp1252 and ASCII may."""

_STAND_INS = str.maketrans({"─": "-", "–": "-", "†": "+", "…": "..."})


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end].translate(_STAND_INS)
    return lacking.encode("ascii", "backslashreplace").decode(), error.end


codecs.register_error(SPELLED_OUT, _spell_out)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
