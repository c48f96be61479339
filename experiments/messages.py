"""Lines for the person at the terminal. They go to standard error; tables do not."""

import sys

from entrolab.errors import printable


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
