"""Show where in a text the bits go. Corpus and estimator are chosen as for a run."""

import argparse
from pathlib import Path

import pandas as pd

from entrolab.analysis.surprisal import job_frame
from entrolab.errors import EntrolabError, printable
from entrolab.jobs.job import differing_columns
from entrolab.runtime.frames import require_frame_format, save_frame

from ..application import job_settings
from ..messages import say

ROWS_SHOWN = 40
_SHOWN = "n_documents start end text bits zlib_bits bits_per_char ci_low ci_high perplexity".split()  # noqa: SIM905


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("-m", "--multirun", action="store_true", help="several estimators at once")
    parser.add_argument("-cd", "--config-dir", metavar="DIR")
    parser.add_argument(
        "--by", default="span", help="span, word, document, memorised, or a metadata field"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help=".parquet, .csv, .tsv or .jsonl"
    )
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="a coloured passage: PNG, PDF, SVG"
    )
    parser.add_argument("--start", type=int, default=0, help="the passage's byte offset")
    parser.add_argument("--length", type=int, default=600, help="the passage's length in bytes")


def run(options: argparse.Namespace) -> None:
    is_fine = options.by in ("span", "word")
    if options.plot and not is_fine:
        raise EntrolabError("A passage is coloured by span or by word.")
    if options.output:
        require_frame_format(options.output)
    every = job_settings(options.overrides, options.config_dir, options.multirun)
    corpora = {repr([s.corpus, s.alphabet]): s.build_corpus() for s in every}
    jobs = [
        settings.plan(corpora[repr([settings.corpus, settings.alphabet])]) for settings in every
    ]
    if options.plot and len({job.inputs.texts[job.estimator.split] for job in jobs}) > 1:
        raise EntrolabError("A passage is of one text. Give one corpus and estimator.split.")
    varied = differing_columns(jobs)
    frames = [
        job_frame(job, options.by, settings.store, columns)
        for job, settings, columns in zip(jobs, every, varied, strict=True)
    ]
    if options.output:
        save_frame(pd.concat(frames, ignore_index=True), options.output)
        say(f"Saved {options.output}")
    if options.plot:
        from entrolab.reports.plots import passage, save

        save(passage(*frames, start=options.start, length=options.length), options.plot)
        say(f"Saved {options.plot}")
    if not (options.output or options.plot):
        for frame, columns in zip(frames, varied, strict=True):
            _print_head(frame, options.by, [*columns])


def _print_head(frame: pd.DataFrame, by: str, varied: list[str]) -> None:
    if frame.empty:
        say("No passage seems memorised." if by == "memorised" else "There are no words.")
        return
    shown = [
        name
        for name in dict.fromkeys(["estimator", *varied, "order", by, *_SHOWN])
        if name in frame
    ]
    head = (
        frame[shown].head(ROWS_SHOWN).map(lambda v: printable(v[:50]) if isinstance(v, str) else v)
    )
    print(head.to_string(index=False, float_format="{:.3f}".format))
    if len(frame) > ROWS_SHOWN:
        say(f"{len(frame) - ROWS_SHOWN:,} more rows. Add -o FILE.csv to save them all.")
