"""The `entrolab` command."""

import argparse
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import metadata

from entrolab.errors import EntrolabError, alternatives

from .messages import SPELLED_OUT, say
from .stopping import INTERRUPTED, leave_at_once, say_stopped, watch_for_interrupt
from .subcommands import SUBCOMMANDS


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

    if "--version" in arguments:
        print(f"entrolab {metadata.version('entrolab')}, on Hydra {metadata.version('hydra-core')}")
        return 0

    from .application import run

    return run(arguments)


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
