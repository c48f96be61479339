"""Give the paired difference between two rows on the same text, with its 95% interval."""

import argparse

from entrolab.analysis.comparison import compare_rows
from entrolab.analysis.groups import rows_by_field
from entrolab.analysis.measures import RATES, name_of
from entrolab.errors import EntrolabError, require_choice
from entrolab.records.rows import FIXED_COLUMNS, Row, grouped, rows_of
from entrolab.records.store import Store
from entrolab.reports.settings import ALWAYS_SHOWN, differing_settings
from entrolab.reports.table import current


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument(
        "first", help="columns that pick one row, as in estimator=kneser_ney,order=5"
    )
    parser.add_argument("second", help="the same, for the row to subtract")
    parser.add_argument("--value", choices=list(RATES), default="bits_per_char")
    parser.add_argument("--by", metavar="FIELD", help="pick among the rows of groups of documents")


def _picked(rows: list[Row], selector: str) -> Row:
    columns = {*FIXED_COLUMNS, *(name for row in rows for name in row.extra)}
    for condition in selector.split(","):
        name, _, value = condition.partition("=")
        require_choice("column", name, columns)
        rows = [row for row in rows if str(row.get(name)) == value]
    # Two jobs may hold the same estimate, as orders [3,5] and [5] do.
    if len(distinct := grouped(rows, ["text_sha256", "bits"])) == 1:
        return rows[0]
    labels = dict.fromkeys(["corpus", "alphabet", *ALWAYS_SHOWN, *differing_settings(rows)])
    differing = [name for name in labels if len(grouped(rows, [name])) > 1]
    advice = f" Add one of {', '.join(differing or ['signature'])}." if rows else ""
    raise EntrolabError(f"{selector} picks {len(distinct)} rows, not one.{advice}")


def run(options: argparse.Namespace) -> None:
    rows = current(rows_of(Store.at(options.folder).load()))
    rows = rows_by_field(rows, options.by) if options.by else rows
    found = compare_rows(_picked(rows, options.first), _picked(rows, options.second), options.value)
    interval = f"95% interval {found.ci_low:+.4f} to {found.ci_high:+.4f}"
    verdict = "excludes" if found.is_significant else "includes"
    print(f"{getattr(found, found.value):+.4f} {name_of(found.value)}; the {interval} {verdict} 0.")
