"""Which columns tell rows apart, and the order in which rows are shown."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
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
    labels = dict.fromkeys(
        name
        for row in rows
        for name in [*(row.label_names or "").split(), *[row.field] * bool(row.field)]
        if name
    )
    having: dict[str, list[Row]] = {}
    for _, same in sorted(grouped(finished, ["setting_names"]).items(), key=lambda p: str(p[0])):
        for name in same[0].settings:
            if name.removeprefix("estimator.") not in (*ALWAYS_SHOWN, *labels):
                having.setdefault(name, []).extend(same)
    own = [name for name, have in having.items() if _differs(have, name, ["estimator", "kind"])]
    found = [*of_corpus, *(name for name in labels if _differs(rows, name)), *own]

    of_text = ["split", *of_corpus, *{row.field for row in rows if row.field}]
    within = {"text_sha256": of_text, "train_sha256": ["train_fraction", *of_corpus]}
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


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Return the last parts of each path or Hub name: as few as keep all the names apart."""
    parts = {name: name.rstrip("/").split("/") for name in names}
    for n_kept in range(1, max(map(len, parts.values()), default=0)):
        short = {name: "/".join(own[-n_kept:]) for name, own in parts.items()}
        if len(set(short.values())) == len(short):
            return short
    return {name: name for name in parts}


def entry_labels(rows: Sequence[Row], named: Sequence[str], ignored: Collection[str]) -> list[str]:
    """Return a short label for each row: what `named` holds, then whatever else tells rows apart.

    Rows that differ only in the `ignored` columns share a label.
    """
    others = ["estimator", "model", "unit", "order", *differing_settings(rows), "split", "alphabet"]
    columns = [name for name in dict.fromkeys([*named, *others]) if name not in ignored]
    short = {
        name: short_names({v for row in rows if isinstance(v := row.get(name), str)})
        for name in columns
    }

    def part(row: Row, name: str) -> str:
        value = row.get(name)
        if name == "model" and name in named and value is None and "estimator" not in named:
            return row.estimator
        text = short[name].get(value, value) if isinstance(value, str) else value
        is_self_evident = isinstance(value, str) or (name in named and len(named) == 1)
        return (
            shown(name, text) if is_self_evident or value is None else f"{name} {shown(name, text)}"
        )

    parts: list[list[str]] = [[] for _ in rows]
    for name in columns:
        values = defaultdict(set)
        for row, own in zip(rows, parts, strict=True):
            values[tuple(own)].add(row.get(name))
        for row, own in zip(rows, parts, strict=True):
            if name in named or len(values[tuple(own)]) > 1:
                own.append(part(row, name))
    return [", ".join(filter(None, dict.fromkeys(own))) or "none" for own in parts]


def in_order(rows: Sequence[Row], settings: Sequence[str]) -> list[Row]:
    """Sort numbers by size, and paths, models and other text in the order in which they came."""
    of_corpus = [name for name in settings if name.startswith("corpus.")]
    of_text = [name for name in of_corpus if any(isinstance(r.get(name), str) for r in rows)]
    of_text += {row.field for row in rows if row.field} & {*settings}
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
