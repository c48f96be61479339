"""Figures from the literature, as rows to stand beside measured ones."""

from collections.abc import Sequence
from importlib import resources

import yaml

from entrolab.estimator import TableColumn
from entrolab.records.rows import Row, as_json
from entrolab.records.schema import Presentation

_COLUMNS = TableColumn("source", "source"), TableColumn("comparable", "comparable")


def published_rows(measured: Sequence[Row]) -> list[Row]:
    """Return those for the corpora and alphabets at hand, as printed and never converted."""
    file = resources.files("entrolab.conf") / "published.yaml"
    works = yaml.safe_load(file.read_text(encoding="utf-8"))
    rows = []
    for corpus, alphabet in dict.fromkeys((row.corpus, row.alphabet) for row in measured):
        for work in works:
            if work.get("corpus", corpus) == corpus and work.get("alphabet", "raw") == alphabet:
                verdict = "comparable" if work["comparable"] else "not comparable"
                note = f"{work['source']} ({verdict}): {work['remark']}"
                common = {
                    "split": work.get("split"),
                    "presentation": as_json(Presentation(_COLUMNS, (note,))),
                    "extra": {name: work[name] for name in ("source", "comparable", "remark")},
                }
                rows += [
                    Row(corpus=corpus, alphabet=alphabet, kind="published", **common, **figure)
                    for figure in work["figures"]
                ]
    return rows
