"""Play Shannon's guessing game or Cover and King's gambling game, and add a human row."""

import argparse
import csv
import io
from contextlib import suppress
from pathlib import Path

import numpy as np

from entrolab.corpora import Corpus
from entrolab.corpora.readers.sheets import read_sheet
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError, require_whole
from entrolab.estimator import Context
from entrolab.jobs.completion import complete
from entrolab.records.rows import rows_of
from entrolab.reports.table import tables
from entrolab.reports.terminal import print_tables
from entrolab.runtime.atomic import write_atomically

from ..application import job_settings
from ..arguments import literal
from ..games import GAMES, Answer, Game, visible
from ..messages import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("game", choices=list(GAMES))
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="the corpus, as for a run"
    )
    parser.add_argument("-cd", "--config-dir", metavar="DIR")
    parser.add_argument("--sheet", type=Path, metavar="FILE", help="default: ranks.csv or bets.csv")
    parser.add_argument("--context", type=int, default=99, metavar="N", help="letters shown")
    parser.add_argument("--trials", type=int, default=100, metavar="N", help="at this context")
    parser.add_argument("--seed", type=int, default=0, help="the same seed, the same passages")


def run(options: argparse.Namespace) -> None:
    for name, least in (("context", 0), ("trials", 1), ("seed", 0)):
        require_whole(f"--{name}", getattr(options, name), least)
    game = GAMES[options.game]
    path = (options.sheet or Path(f"{game.sheet}.csv")).expanduser().absolute()
    words = ["alphabet=shannon27", *options.overrides, f"estimator={options.game}"]
    [settings] = job_settings(
        [*words, f"estimator.{game.sheet}={literal(str(path))}"], options.config_dir
    )
    corpus, estimator = settings.build_corpus(), settings.build_estimator()
    if not isinstance(corpus, Corpus):
        raise EntrolabError(f"{corpus.name} is a table of counts, with no text to guess.")
    text, symbols = corpus.split(estimator.split), corpus.alphabet.symbols
    if corpus.alphabet.name == "raw":
        raise EntrolabError("The games take alphabet=shannon27, shannon26 or letters.")
    trials = _saved_trials(path, game, text)
    print(f"{game.rules}\nEach answer is saved in {path.name}. Ctrl-C stops.")
    with suppress(EOFError, KeyboardInterrupt):
        alphabet = symbols.decode() if symbols else "".join(sorted(set(text.data.decode())))
        _play(game, text, alphabet, trials, path, options)
    if not any(trial[game.columns[0]] for trial in trials):
        say("\nNo trial was finished, so there is no row.")
        return
    stored, _ = complete(settings.plan(corpus), settings.store, Context())
    print_tables(tables(rows_of([stored])))


def _saved_trials(path: Path, game: Game, text: Text) -> list[Answer]:
    if not path.exists():
        return []
    columns = read_sheet(path, game.columns[0]).columns
    names = {"played_on", "context_length", "offset", *game.columns}
    if not names <= columns.keys() or set(columns["played_on"]) - {text.tag}:
        raise EntrolabError(f"{path} is not of this game on this text. Name another in --sheet.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _play(
    game: Game,
    text: Text,
    alphabet: str,
    trials: list[Answer],
    path: Path,
    options: argparse.Namespace,
) -> None:
    """Each trial is at a place of its own, drawn at random, so the trials are independent."""
    documents, n_shown = [document.decode() for document in text.documents()], options.context
    ends = np.cumsum([max(0, len(document) - n_shown) for document in documents])
    if not ends[-1]:
        raise EntrolabError(f"No document is longer than --context {n_shown}.")
    random = np.random.default_rng([options.seed, n_shown])
    places = dict.fromkeys(int(random.integers(ends[-1])) for _ in range(4 * options.trials))
    own = {trial["offset"]: trial for trial in trials if trial["context_length"] == str(n_shown)}
    starts = np.cumsum([0, *map(len, documents)])
    for place in places:
        if (n_done := sum(bool(t[game.columns[0]]) for t in own.values())) >= options.trials:
            return
        number = int(np.searchsorted(ends, place, "right"))
        document = documents[number]
        at = len(document) - int(ends[number] - place)
        where = {"context_length": str(n_shown), "offset": str(starts[number] + at)}
        trial = own.get(where["offset"]) or {"played_on": text.tag, **where}
        if trial.get(game.columns[0]):
            continue
        shown = document[at - n_shown : at]
        print(f"\n[{n_done + 1}/{options.trials}] {shown[:-1]}{visible(shown[-1:])}?")
        for answer in game.trial(document[at], alphabet, trial):
            trial.update(answer)
            if where["offset"] not in own:
                trials.append(own.setdefault(where["offset"], trial))
            _save(path, trials)


def _save(path: Path, trials: list[Answer]) -> None:
    writer = csv.DictWriter(sheet := io.StringIO(), list(trials[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(trials)
    with write_atomically(path) as file:
        file.write(sheet.getvalue().encode())
