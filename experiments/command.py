"""The `entrolab` command."""

import argparse
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

from entrolab.errors import EntrolabError, alternatives

from .messages import SPELLED_OUT, say
from .stopping import INTERRUPTED, leave_at_once, say_stopped, watch_for_interrupt

SUBCOMMANDS = {
    "report": "tables and plots from a folder of records",
    "compare": "the paired difference between two rows",
    "surprisal": "bits by span, word, document or field; memorised passages",
    "extrapolate": "the limit of bits against training size or context",
    "tendencies": "whether a model's samples, or any text, resemble a corpus",
    "play": "the guessing game and the gambling game, for a person",
    "convert": "between perplexity, bits, nats and compression factor",
}
EXAMPLES = """\
examples:
  entrolab experiment=quickstart
  entrolab corpus=file corpus.path=book.txt alphabet=shannon27 estimator=shannon
  entrolab corpus=wikitext2 estimator=kneser_ney estimator.unit=word 'estimator.orders=[2,3,4,5]'
  entrolab -m corpus=enwik8,text8 estimator=shannon,kenlm,transformer hydra/launcher=joblib
  entrolab report results/runs --format latex
  entrolab convert 16.4 word_perplexity bits_per_word
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="entrolab",
        description="Measure the entropy of a text, and put every method in one table.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    parser.add_argument("-h", "--help", action="store_true", help="show this help")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over a,b,c values")
    parser.add_argument(
        "-cd", "--config-dir", metavar="DIR", help="your own corpus/, estimator/ and experiment/"
    )
    parser.add_argument(
        "-c", "--cfg", nargs="?", const="job", choices=["job"], help="show settings and do not run"
    )
    return parser


def _run(arguments: Sequence[str]) -> int:
    if arguments and arguments[0] in SUBCOMMANDS:
        name = arguments[0]
        module = importlib.import_module(f".subcommands.{name}", __package__)
        parser = argparse.ArgumentParser(f"entrolab {name}", description=module.__doc__)
        module.add_arguments(parser)
        module.run(parser.parse_intermixed_args(arguments[1:]))
        return 0

    if arguments and arguments[0].isalpha():
        raise EntrolabError(
            f"{arguments[0]} is no subcommand or KEY=VALUE setting. "
            + alternatives(arguments[0], SUBCOMMANDS)
        )

    from .configs import Configs

    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    configs = Configs(options.config_dir)
    if options.help:
        listed = "".join(f"  {name:13}{purpose}\n" for name, purpose in SUBCOMMANDS.items())
        parser.epilog = f"{configs.catalogue()}\nsubcommands:\n{listed}\n{EXAMPLES}"
        parser.print_help()
        return 0

    from .launch import launch
    from .sweep import plan_sweep

    sweep = plan_sweep(configs, options.overrides, options.multirun)
    if options.cfg:
        print("---\n".join(map(configs.as_yaml, sweep.jobs)), end="")
        return 0
    outcomes = launch(configs, sweep)

    from .summary import summarise

    summarise(sweep, outcomes)
    return int(any(outcome.record.failure for outcome in outcomes))


def entry_point() -> None:
    # Imports make many long-lived objects. Collecting among them, above all at exit, is wasted.
    gc.set_threshold(100_000)
    warnings.formatwarning = lambda message, *_, **__: f"entrolab: warning: {message}\n"
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=SPELLED_OUT)
    if sys.argv[1:2] != ["play"]:  # There Ctrl-C ends the game, and its row is still to make.
        watch_for_interrupt()
    if (status := main()) == INTERRUPTED:
        leave_at_once()
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return _run(sys.argv[1:] if arguments is None else arguments)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (EntrolabError, OSError) as error:
        say(f"entrolab: {error}")
        return 2
    except KeyboardInterrupt:
        say_stopped()
        return INTERRUPTED
