"""Fit the limit of each curve of bits in a folder, and save it there as an extrapolated row."""

import argparse

from entrolab.analysis.extrapolation import AGAINST, extrapolated_rows
from entrolab.analysis.fits import FORMS
from entrolab.records.rows import rows_of
from entrolab.records.store import Store
from entrolab.reports.table import tables
from entrolab.reports.terminal import print_tables


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default="results/runs", metavar="DIR")
    parser.add_argument("--against", choices=list(AGAINST), default="training_size")
    parser.add_argument("--form", choices=FORMS, help="default: each of them")


def run(options: argparse.Namespace) -> None:
    rows = rows_of((store := Store.at(options.folder)).load())
    forms = [options.form] if options.form else FORMS
    fits = (extrapolated_rows(rows, options.against, form, store) for form in forms)
    print_tables(tables(row for fit in fits for row in fit))
