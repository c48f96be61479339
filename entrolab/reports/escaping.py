"""Users' names and text stay text, wherever they are shown."""

import re
import unicodedata

from entrolab.errors import printable

_LATEX = {
    **{char: f"\\{char}" for char in "#$%&_{}"},
    **{char: f"{{{char}}}" for char in "[]*`'"},  # After \\ or another quote, they would combine.
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"$\sim$",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "–": "--",
    "±": r"$\pm$",
    "†": r"\dag{}",
    "…": r"\dots{}",
    "ß": r"\ss{}",
}
_LATEX_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030c\u0327", "`'^~\"vc", strict=True))


def markdown(text: str) -> str:
    """An underscore inside a word marks nothing up, so it is left readable."""
    return re.sub(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def latex(text: str) -> str:
    return "".join(map(_latex_char, re.sub("-(?=-)", "-\0", printable(text)))).replace("\0", "{}")


def _latex_char(char: str) -> str:
    if char in _LATEX or char.isascii():
        return _LATEX.get(char, char)
    base, *marks = list(unicodedata.normalize("NFD", char))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _LATEX_ACCENTS:
        return f"\\{_LATEX_ACCENTS[marks[0]]}{{{base}}}"
    # XeLaTeX and LuaLaTeX take any character; pdfLaTeX would stop, so it gets the code point.
    return f"\\ifdefined\\Umathcode {char}\\else{{[U+{ord(char):04X}]}}\\fi{{}}"


def plot_label(text: str) -> str:
    return printable(text).replace("$", r"\$")
