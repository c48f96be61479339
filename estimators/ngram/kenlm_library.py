"""Calls into the KenLM library and its `lmplz` program."""

import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import kenlm
import numpy as np

from entrolab.arrays import Floats, Ints, Mask
from entrolab.errors import EntrolabError
from entrolab.estimator import Context
from entrolab.runtime.machine import available_memory

from .arpa import name_of
from .held_out import HeldOut
from .symbols.strings import BOUNDARY, LINE_END, Strings

LMPLZ_MEMORY_BYTES = (1 << 27, 1 << 31)  # Least and most; it would otherwise take 80% of all.
SYMBOLS_AT_ONCE = 1 << 20
MOST_UNKNOWN_SHARE = 0.5


@contextmanager
def _quiet() -> Iterator[None]:
    """The library writes advice straight to the process's standard error."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _open(path: Path) -> Any:
    config = kenlm.Config()
    config.show_progress = False
    config.load_method = kenlm.LoadMethod.LAZY  # A binary file may be larger than the memory.
    with _quiet():
        return kenlm.Model(os.fsencode(path), config)


def load(path: Path, context: Context) -> Any:
    try:
        with context.progress("Loading into KenLM", None):
            return _open(path)
    except (OSError, UnicodeDecodeError) as error:
        # The library's message starts with the C++ source line that threw.
        reason = str(error).rpartition(" threw ")[2].partition(". ")[2].removesuffix(")")
        raise EntrolabError(
            f"KenLM cannot load {path}: {reason[:300] or 'it is no ARPA or KenLM binary file.'}"
        ) from None


def require_orders(orders: Sequence[int]) -> None:
    """The highest order is fixed when the library is compiled, and only a trial reveals it."""
    n = max(orders)
    lines = ["\\data\\", "ngram 1=4", *(f"ngram {k}=1" for k in range(2, n + 1))]
    lines += ["", "\\1-grams:", "-1\t<unk>", "-1\t<s>", "-1\t</s>", "-1\ta"]
    for k in range(2, min(n, 256) + 1):
        lines += ["", f"\\{k}-grams:", "-1\t" + " ".join("a" * k)]
    with tempfile.TemporaryDirectory(prefix="entrolab-") as folder:
        trial = Path(folder, "trial.arpa")
        trial.write_text("\n".join([*lines, "", "\\end\\", ""]), encoding="ascii")
        try:
            _open(trial)
            refused = 1 if 1 in orders else None
        except OSError:
            refused = n
    if refused:
        raise EntrolabError(
            f"This build of the KenLM library cannot load a model of order {refused} (it usually "
            "takes 2 to 6). estimator=kneser_ney gives the same model at any order."
        )


def require_same_unit(model: Any, held_out: HeldOut) -> None:
    """Scoring characters with a word model, or the reverse, would give a meaningless number."""
    knows_space = name_of(b" ") in model
    if held_out.unit == "word" and knows_space:
        raise EntrolabError("This model is of bytes or characters. Set estimator.unit to match.")
    if held_out.unit in ("byte", "char") and not knows_space and b" " in held_out.test.data:
        raise EntrolabError(
            "This model has no symbol for the space, so it seems to be of words. "
            "Set estimator.unit=word."
        )


def unknown_share(model: Any, held_out: HeldOut, names: list[bytes], unknown: Mask) -> float:
    """Return the share of the units that the model does not know, and refuse more than half."""
    is_unit = held_out.targets != LINE_END if held_out.has_sentences else np.ones_like(unknown)
    share = float(unknown[is_unit].mean()) if is_unit.any() else 0.0
    if share <= MOST_UNKNOWN_SHARE:
        return share
    sample = [names[i].decode(errors="replace") for i in held_out.targets[unknown][:1000]]
    forms = {
        "Its words are in upper case, so give it text in upper case.": str.upper,
        "Its words are in lower case, so give it text in lower case.": str.lower,
        "It is a model of ▁ pieces, so give it text that its tokenizer has split.": "▁{}".format,
    }
    n_known = {
        cause: sum(form(u).encode() in model for u in sample) for cause, form in forms.items()
    }
    cause = max(n_known, key=n_known.__getitem__)
    if 10 * n_known[cause] < len(sample):
        cause = "It was trained on another language, or on text that was split in another way."
    raise EntrolabError(f"This model does not know {share:.0%} of the {held_out.unit}s. {cause}")


def number_of_unk(names: list[bytes]) -> int:
    """The symbol of a literal `<unk>` in the text, or −1."""
    name = name_of(b"<unk>")
    return names.index(name) if name in names else -1


def _lines(symbols: Ints, names: list[bytes], has_sentences: bool) -> Iterator[bytes]:
    """Text for KenLM, in pieces: a line for each sequence, without its markers."""
    spaced = [name + b" " for name in names]
    spaced[BOUNDARY] = b"\n"
    if has_sentences:
        spaced[LINE_END] = b""
    strings = Strings.of(spaced)
    for start in range(1, len(symbols), SYMBOLS_AT_ONCE):
        yield strings.take(symbols[start : start + SYMBOLS_AT_ONCE]).data.tobytes()
    yield b"\n"


def score(model: Any, held_out: HeldOut, names: list[bytes]) -> tuple[Floats, Mask]:
    """Each target's bits, and whether the model took it for its unknown word.

    `Model.score` would add in float32, which is percents off over millions of symbols.
    """
    symbols, ends = held_out.units.symbols[held_out.n_train :], held_out.has_sentences
    lines = b"".join(_lines(symbols, names, ends)).split(b"\n")[:-1]
    scores = chain.from_iterable(model.full_scores(line, True, ends) for line in lines)
    with held_out.context.progress("Scoring", None):
        table = np.fromiter(scores, [("log10", "f8"), ("length", "i4"), ("unknown", "?")])
    return table["log10"] * -math.log2(10), table["unknown"].copy()


def run_lmplz(program: str, held_out: HeldOut, names: list[bytes], order: int, arpa: Path) -> Path:
    """Train on disk, and give the model's file.

    One too large to load is made a binary file by the `build_binary` beside `lmplz`.
    """
    text, folder = arpa.with_name("train.txt"), arpa.parent
    if not text.exists():
        with text.open("wb") as file:
            symbols = held_out.units.symbols[: held_out.n_train]
            file.writelines(_lines(symbols, names, held_out.has_sentences))
    wanted = min(32 * order * held_out.n_train, available_memory() // 2)
    options = ["-S", f"{np.clip(wanted, *LMPLZ_MEMORY_BYTES)}b", "-T", folder]
    files = ["--text", text, "--arpa", arpa]
    _run([program, "-o", order, "--discount_fallback", *options, *files], held_out.context)
    if arpa.stat().st_size < available_memory():  # Loaded, a model is smaller than its text.
        return arpa
    binary = arpa.with_suffix(".bin")
    builder = Path(program).resolve().with_name("build_binary")
    _run([builder, *options, "-w", "mmap", "trie", arpa, binary], held_out.context)
    return binary


def _run(command: list[Any], context: Context) -> None:
    name, words = Path(command[0]).name, [str(word) for word in command]
    with context.progress(f"Running {name}", None):
        done = subprocess.run(words, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
        raise EntrolabError(f"{name} failed with status {done.returncode}. {''.join(said)}".strip())
