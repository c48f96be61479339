"""Compare a model's samples, or any text, with a corpus on five distributions of words."""

import argparse
from pathlib import Path

from entrolab.corpora import Corpus
from entrolab.errors import EntrolabError, printable
from entrolab.reports.tendencies import tendencies

from ..application import job_settings
from ..arguments import key_of
from ..messages import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "example: entrolab tendencies corpus=wikitext2_raw --split test "
        "--against corpus=samples corpus.model=distilbert/distilgpt2"
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="the corpus")
    parser.add_argument("--against", nargs="+", metavar="KEY=VALUE", help="the other corpus")
    parser.add_argument("-cd", "--config-dir", metavar="DIR")
    parser.add_argument("--split", default="all")
    parser.add_argument("--against-split", default="all", metavar="SPLIT")
    parser.add_argument("--stop-words", metavar="A,B,C", help="default: the 100 commonest words")
    parser.add_argument("--permutations", type=int, default=999)
    parser.add_argument("--plot", type=Path, metavar="FILE", help="PNG, PDF or SVG")


def _corpus(words: list[str], config_dir: str | None) -> Corpus:
    for key in map(key_of, words):
        if key.partition(".")[0] not in ("corpus", "alphabet"):
            raise EntrolabError(f"Only a corpus and an alphabet are chosen here, not {key}.")
    [settings] = job_settings(words, config_dir)
    if not isinstance(corpus := settings.build_corpus(), Corpus):
        raise EntrolabError(f"{corpus.name} is a table of counts, with no documents to compare.")
    return corpus


def run(options: argparse.Namespace) -> None:
    if not options.against:
        raise EntrolabError(
            "Name the other text: --against corpus=samples, or --against corpus=file corpus.path=…"
        )
    found = tendencies(
        _corpus(options.overrides, options.config_dir),
        _corpus(options.against, options.config_dir),
        (options.split, options.against_split),
        options.stop_words and options.stop_words.split(","),
        options.permutations,
    )
    print("\n".join(map(printable, repr(found).split("\n"))))
    if options.plot:
        from entrolab.reports.plots import save

        save(found.plot(), options.plot)
        say(f"Saved {options.plot}")
