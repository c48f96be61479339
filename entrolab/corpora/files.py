"""`corpus=file`: the user's own text."""

import io
import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath

from entrolab.corpora.corpus import Corpus, Listing
from entrolab.corpora.documents import Division, Part
from entrolab.corpora.prompts import prompted_cells
from entrolab.corpora.readers.opening import (
    DEFAULT_ENCODING,
    Location,
    Member,
    marked_encoding,
    members,
    pieces,
)
from entrolab.corpora.readers.tabular import FORMAT_OF_SUFFIX, READERS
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
    encoding: str | None = DEFAULT_ENCODING,
    keep_gutenberg_licence: bool = False,
    documents: str = "file",
    column: str = "text",
    format: str | None = None,
    prompt_column: str | None = None,
) -> Corpus:
    given = {"all": path, "train": train, "valid": valid, "test": test}
    paths = {split: Location.of(p) for split, p in given.items() if p is not None}
    if not paths or ("all" in paths and len(paths) > 1):
        raise EntrolabError(
            "corpus=file takes either corpus.path, "
            "or any of corpus.train, corpus.valid and corpus.test."
        )
    if format is not None:
        require_choice("corpus.format", format, ("text", *READERS))
    division = Division(documents, keep_gutenberg_licence or encoding is None)
    reader = _Reader(encoding, str(column), prompt_column, format, division)
    return Corpus(
        name_of(list(paths.values())[-1], name),
        {split: partial(reader.text, file, split) for split, file in paths.items()},
        locations={"path" if s == "all" else s: file.path for s, file in paths.items()},
        listings=reader.listings,
        is_repeatable=not any(file.is_pipe for file in paths.values()),
    )


def name_of(path: Location, name: str | None) -> str:
    return label_of(name or (path if path.is_standard_input else path.path.name))


def label_of(name: object) -> str:
    return os.fsencode(str(name)).decode(errors="replace")


def _require_capacity(path: Location, n_bytes: int) -> None:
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
    prompt_column: str | None
    format: str | None
    division: Division
    listings: dict[str, Listing] = field(default_factory=dict)

    def text(self, path: Location, split: str) -> Text:
        files = path.files()
        _require_capacity(path, sum(file.size for file in files))
        n_bytes, named, left_out = 0, [], []
        for file in files:
            folder = (file.path.relative_to(path.path) if path.path.is_dir() else file.typed).parent
            for member in members(file):
                name = label_of((folder / member.name).as_posix())
                is_one_of_many = file != path or member.label != str(file)
                if is_one_of_many and self._is_no_text(member):
                    left_out.append(name)
                    continue
                format = self._format(member)
                with io.BytesIO() as data:
                    for piece in pieces(member, None if format == "parquet" else self.encoding):
                        if (n_bytes + len(piece)) >> 26 > n_bytes >> 26:  # Packed files grow.
                            _require_capacity(path, n_bytes + len(piece))
                        n_bytes += data.write(piece)
                    named.append((name, self._part(member, format, data)))
        named.sort(key=lambda pair: PurePath(pair[0]))  # A tar's own order is an accident.
        if len(named) > 1 or left_out or files != [path]:
            self.listings[split] = Listing([name for name, _ in named], sorted(left_out))
        if len(named) > 1:
            for name, (cells, columns) in named:
                columns.setdefault("file", [name] * len(cells))
        if not (text := self.division.text(part for _, part in named)):
            others = f" These files are not text: {', '.join(left_out[:5])}." * bool(left_out)
            raise EntrolabError(f"{path} is empty.{others}")
        return text

    def _is_no_text(self, member: Member) -> bool:
        """A file that is named as text is never left out, so that a wrong encoding is an error."""
        suffix = member.name.suffix.lower()
        if self.encoding is None or suffix in (".txt", *FORMAT_OF_SUFFIX):
            return False
        start = member.stream.peek(4096)[:4096]
        has_nuls = 100 * start.count(0) > len(start) or (0 in start and Text.of([start]).is_binary)
        is_wide = marked_encoding(member) or str(self.encoding).lower().startswith(
            ("utf-16", "utf-32")
        )
        return suffix in _NOT_TEXT or (has_nuls and not is_wide)

    def _format(self, member: Member) -> str:
        suffix = member.name.suffix.lower()
        if self.format is None and self.encoding is not None and suffix in _NOT_TEXT:
            raise EntrolabError(f"{member.label} is not plain text. Save it as text or as CSV.")
        return self.format or FORMAT_OF_SUFFIX.get(suffix, "text")

    def _part(self, member: Member, format: str, content: io.BytesIO) -> Part:
        data = content.getvalue()
        if format == "text" and data and self.prompt_column is not None:
            raise EntrolabError(f"corpus.prompt_column needs a table, and {member.label} is none.")
        if format == "text" or not data:
            return [data], {}
        require_memory(8 * len(data), f"Reading {member.label}", "Measure a part of it.")
        columns = READERS[format](member.label, data, self.column)
        return prompted_cells(member.label, columns, self.column, self.prompt_column)
