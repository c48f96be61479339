"""`corpus=huggingface`: a data set through the `datasets` library."""

from functools import cache, partial
from pathlib import Path
from typing import Any

from entrolab.corpora.corpus import Corpus
from entrolab.corpora.documents import Division
from entrolab.corpora.prompts import prompted_cells
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError, first_line, require_choice
from entrolab.runtime.machine import require_memory

_USUAL_NAMES = {"train": ["train"], "valid": ["validation", "valid", "dev"], "test": ["test"]}


def huggingface_corpus(
    path: str | None = None,
    subset: str | None = None,
    revision: str | None = None,
    column: str = "text",
    documents: str = "file",
    train: str | None = None,
    valid: str | None = None,
    test: str | None = None,
    name: str | None = None,
    prompt_column: str | None = None,
) -> Corpus:
    """`train`, `valid` and `test` name the data set's splits. A lone split is the whole text."""
    if path is None:
        raise EntrolabError("corpus=huggingface needs corpus.path: a data set's name or folder.")
    division, found = Division(documents), _load(str(path), subset, revision)
    chosen = {s: n for s, n in {"train": train, "valid": valid, "test": test}.items() if n}
    for split, own in chosen.items():
        require_choice(f"corpus.{split}", own, found.keys())
    if not chosen and len(found) == 1:
        chosen = {"all": next(iter(found))}
    chosen = chosen or {s: n for s, names in _USUAL_NAMES.items() for n in names if n in found}
    if not chosen:
        raise EntrolabError(f"{path} has the splits {', '.join(found)}. Name one in corpus.test.")

    @cache
    def read(own: str) -> Text:
        label, rows = f"the {own} split of {path}", found[own].with_format("arrow")[:]
        require_memory(4 * rows.nbytes, f"Reading {label}", "Measure a part of it.")
        return division.text([prompted_cells(label, rows.to_pydict(), str(column), prompt_column)])

    label = name or "/".join(filter(None, [Path(str(path)).absolute().name, subset]))
    folder = Path(str(path)).expanduser().absolute()
    sources = {split: partial(read, own) for split, own in chosen.items()}
    return Corpus(str(label), sources, locations={"path": folder} if folder.exists() else {})


def _load(path: str, subset: str | None, revision: str | None) -> Any:
    try:
        import datasets
    except ImportError:
        raise EntrolabError(
            "corpus=huggingface needs the datasets library: pip install '.[datasets]'."
        ) from None
    folder = Path(path).expanduser()
    try:
        if (folder / "dataset_dict.json").exists() or (folder / "state.json").exists():
            found = datasets.load_from_disk(str(folder))
        else:
            place = str(folder) if folder.exists() else path
            found = datasets.load_dataset(place, subset, revision=revision)
    except Exception as error:  # It has errors of its own for each format and each host.
        raise EntrolabError(f"Cannot load the data set {path}: {first_line(error)}") from None
    return found if isinstance(found, datasets.DatasetDict) else {"train": found}
