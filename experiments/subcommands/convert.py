"""Convert a figure. Another unit needs the text's sizes: give them, or name its corpus."""

import argparse
from contextlib import suppress
from dataclasses import replace

from entrolab.analysis.conversions import QUANTITIES, UNITS, Sizes, convert
from entrolab.corpora import CountTable
from entrolab.errors import EntrolabError, require_choice


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("value", type=float)
    parser.add_argument("source", help=f"what it is: {', '.join(QUANTITIES)}")
    parser.add_argument(
        "rest",
        nargs="*",
        metavar="TARGET|KEY=VALUE",
        help="what to give (default: all that can be), and a corpus as for a run",
    )
    for unit in UNITS:
        parser.add_argument(f"--{unit}s", type=float, metavar="N")
    parser.add_argument("--split", default="auto", help="default: test if it has one, or all")
    parser.add_argument("--tokenizer", help="count the corpus's tokens with this one")


def _measured(words: list[str], split: str, tokenizer: str | None) -> Sizes:
    from entrolab.estimator import Context

    from ..application import job_settings

    counter = ["estimator=shannon", "estimator.unit=subword", "estimator.max_order=0"]
    counter += [f"estimator.split={split}", f"estimator.tokenizer={tokenizer or 'none'}"]
    [settings] = job_settings([*words, *counter])
    corpus, estimator = settings.build_corpus(), settings.build_estimator()
    if isinstance(corpus, CountTable):
        return Sizes(*corpus.grams.sizes(corpus.alphabet.has_words))
    n_bytes, n_chars, n_words = corpus.sizes(split)[:, 0].tolist()
    n_tokens = next(iter(estimator.estimate(corpus, Context()))).n_units if tokenizer else None
    return Sizes(n_bytes, n_chars, n_words, n_tokens)


def run(options: argparse.Namespace) -> None:
    words = [word for word in options.rest if "=" in word]
    targets = [word for word in options.rest if "=" not in word]
    for name in (options.source, *targets):
        require_choice("quantity", name, QUANTITIES)
    sizes = _measured(words, options.split, options.tokenizer) if words else Sizes()
    given = {f"n_{unit}s": getattr(options, f"{unit}s") for unit in UNITS}
    sizes = replace(sizes, **{name: n for name, n in given.items() if n is not None})
    found = {
        t: convert(options.value, options.source, t, sizes) for t in targets or [options.source]
    }
    for target in () if targets else QUANTITIES:
        with suppress(EntrolabError):  # A size that it needs is not known.
            found[target] = convert(options.value, options.source, target, sizes)
    for target, value in found.items():
        print(f"{target:20}{value:.6g}")
