"""Which columns tell rows apart, and the order in which rows are shown."""

from collections.abc import Sequence
from typing import Any

from entrolab.estimator import KINDS
from entrolab.records.rows import Row, grouped

ALWAYS_SHOWN = ("estimator", "unit", "order", "model", "split")


def differing_settings(rows: Sequence[Row]) -> list[str]:
    """Return the corpus settings, labels and estimators' settings that differ between rows.

    Digests and classes follow only where nothing that was typed tells two rows apart.
    """
    finished = [row for row in rows if row.kind is not None]
    typed = [row for row in rows if row.corpus_settings]
    corpus_names = dict.fromkeys(name for row in typed for name in row.corpus_settings)
    of_corpus = [name for name in corpus_names if _differs(typed, name)]
    if not of_corpus and _differs(finished, "sample_size", required=True):
        of_corpus = ["sample_size"]
    labels = dict.fromkeys(name for row in rows for name in (row.label_names or "").split())
    having: dict[str, list[Row]] = {}
    for _, same in sorted(grouped(finished, ["setting_names"]).items(), key=lambda p: str(p[0])):
        for name in same[0].settings:
            if name.removeprefix("estimator.") not in (*ALWAYS_SHOWN, *labels):
                having.setdefault(name, []).extend(same)
    own = [name for name, have in having.items() if _differs(have, name, ["estimator", "kind"])]
    found = [*of_corpus, *(name for name in labels if _differs(rows, name)), *own]

    within = {"text_sha256": ["split", *of_corpus], "train_sha256": ["train_fraction", *of_corpus]}
    digests = dict.fromkeys(name for row in finished for name in row.digest_names)
    for name in dict.fromkeys([*within, "estimator_class", "revision", *digests]):
        if _differs(finished, name, within.get(name, [*ALWAYS_SHOWN, *found]), required=True):
            found.append(name)
    return found


def _differs(
    rows: Sequence[Row], name: str, within: Sequence[str] = (), required: bool = False
) -> bool:
    """Tell whether it varies among rows that agree `within`, and have a value if `required`."""
    rows = [row for row in rows if not required or row.get(name) is not None]
    return any(len({row.get(name) for row in same}) > 1 for same in grouped(rows, within).values())


def shown(name: str, value: Any) -> str:
    is_digest = name.endswith(("_sha256", "_fingerprint")) and "." not in name
    return "" if value is None else str(value)[: 8 if is_digest else None]


def in_order(rows: Sequence[Row], settings: Sequence[str]) -> list[Row]:
    """Sort numbers by size, and paths, models and other text in the order in which they came."""
    of_corpus = [name for name in settings if name.startswith("corpus.")]
    of_text = [name for name in of_corpus if any(isinstance(r.get(name), str) for r in rows)]
    columns = ["split", "model", *settings, "order"]
    firsts = {
        name: {value: i for i, value in enumerate(dict.fromkeys(row.get(name) for row in rows))}
        for name in columns
    }

    def place(row: Row, name: str) -> tuple[int, float]:
        if (value := row.get(name)) is None:
            return 0, 0
        return (1, value) if isinstance(value, int | float) else (2, firsts[name][value])

    def key(row: Row) -> tuple[Any, ...]:
        kind = KINDS.index(row.kind) if row.kind else len(KINDS)
        family = kind, row.estimator, row.unit or ""
        return [place(row, n) for n in of_text], family, [place(row, n) for n in columns]

    return sorted(rows, key=key)
