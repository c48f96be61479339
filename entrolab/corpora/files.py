"""`corpus=file`: the user's own text."""

import io
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath

from entrolab.corpora.corpus import Corpus
from entrolab.corpora.documents import Division, Part
from entrolab.corpora.readers.opening import Member, find_files, members, pieces
from entrolab.corpora.readers.tabular import FORMAT_OF_SUFFIX, READERS, cells_of
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError, require_choice
from entrolab.runtime.machine import require_memory

PathLike = str | os.PathLike[str]

MAX_TEXT_BYTES = 16 * 10**9
_NOT_TEXT = (".pdf", ".doc", ".docx", ".odt", ".epub", ".xls", ".xlsx", ".ods", ".pkl", ".pickle")


def file_corpus(
    path: PathLike | None = None,
    train: PathLike | None = None,
    valid: PathLike | None = None,
    test: PathLike | None = None,
    name: str | None = None,
    encoding: str | None = "utf-8-sig",
    keep_gutenberg_licence: bool = False,
    documents: str = "file",
    column: str = "text",
    format: str | None = None,
) -> Corpus:
    given = {"all": path, "train": train, "valid": valid, "test": test}
    paths = {split: Path(str(p)).expanduser() for split, p in given.items() if p is not None}
    if not paths or ("all" in paths and len(paths) > 1):
        raise EntrolabError(
            "corpus=file takes either corpus.path, which is cut 90/5/5, "
            "or any of corpus.train, corpus.valid and corpus.test."
        )
    if format is not None:
        require_choice("corpus.format", format, ("text", *READERS))
    division = Division(documents, keep_gutenberg_licence or encoding is None)
    reader = _Reader(encoding, str(column), format, division)
    sources = {split: partial(reader.text, file) for split, file in paths.items()}
    locations = {"path" if split == "all" else split: file for split, file in paths.items()}
    return Corpus(label_of(list(paths.values())[-1], name), sources, locations=locations)


def label_of(path: Path, name: str | None) -> str:
    return os.fsencode(str(name or path.absolute().name)).decode(errors="replace")


def _require_capacity(path: Path, n_bytes: int) -> None:
    if n_bytes > MAX_TEXT_BYTES:
        raise EntrolabError(
            f"{path} holds over {MAX_TEXT_BYTES / 1e9:.0f} GB, which is the limit. "
            "Measure a part of it."
        )
    require_memory(2 * n_bytes, f"Reading {path}", "Measure a part of it.")


@dataclass(frozen=True)
class _Reader:
    encoding: str | None
    column: str
    format: str | None
    division: Division

    def text(self, path: Path) -> Text:
        files = find_files(path)
        _require_capacity(path, sum(file.stat().st_size for file in files if file.exists()))
        n_bytes, named = 0, []
        for file in files:
            folder = PurePath(file.relative_to(path) if path.is_dir() else file).parent
            for member in members(file):
                format = self._format(member)
                with io.BytesIO() as data:
                    for piece in pieces(member, None if format == "parquet" else self.encoding):
                        if (n_bytes + len(piece)) >> 26 > n_bytes >> 26:  # Packed files grow.
                            _require_capacity(path, n_bytes + len(piece))
                        n_bytes += data.write(piece)
                    named.append((folder / member.name, self._part(member, format, data)))
        named.sort(key=lambda pair: pair[0])  # A tar's own order is an accident.
        if len(named) > 1:
            for name, (cells, columns) in named:
                columns.setdefault("file", [label_of(path, name.as_posix())] * len(cells))
        if not (text := self.division.text(part for _, part in named)):
            raise EntrolabError(f"{path} is empty.")
        return text

    def _format(self, member: Member) -> str:
        suffix = member.name.suffix.lower()
        if self.format is None and self.encoding is not None and suffix in _NOT_TEXT:
            raise EntrolabError(f"{member.label} is not plain text. Save it as text or as CSV.")
        return self.format or FORMAT_OF_SUFFIX.get(suffix, "text")

    def _part(self, member: Member, format: str, content: io.BytesIO) -> Part:
        data = content.getvalue()
        if format == "text" or not data:
            return [data], {}
        require_memory(8 * len(data), f"Reading {member.label}", "Measure a part of it.")
        columns = READERS[format](member.label, data, self.column)
        return cells_of(member.label, columns, self.column)
