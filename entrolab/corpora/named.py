"""Published corpora: files with known addresses and checksums, taken byte for byte."""

import hashlib
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import platformdirs

from entrolab.arrays import Ints
from entrolab.corpora.corpus import Corpus
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError


def data_folder() -> Path:
    folder = os.environ.get("ENTROLAB_DATA") or platformdirs.user_cache_dir("entrolab")
    return Path(folder).expanduser().absolute()


def named_corpus(
    name: str,
    files: Mapping[str, Mapping[str, str]],
    archive: Mapping[str, str] | None = None,
    licence: str = "",
    citation: str = "",
    cut_by_bytes: bool = False,
    line_end_is_word: bool = False,
    unk_replaced: bool = False,
    line_documents: bool = False,
) -> Corpus:
    """`files` gives each split's `path` under the data folder, and its `sha256`.

    A file comes from its own `url`, or else from the `archive` (`url`, and `sha256` or `size`).
    There `path` is the end of its name, or a pattern for several files that make one split.
    With `line_documents` each line is a document, its line feed included.
    """

    folder = data_folder()

    def read(file: Mapping[str, str]) -> Text:
        text = Text.of([_read(folder, file, archive)])
        if not line_documents:
            return text
        return Text(text.data, np.union1d(text.edges, _line_ends(text)))

    sources = {split: partial(read, file) for split, file in files.items()}
    return Corpus(
        name,
        sources,
        cut_by_bytes=cut_by_bytes,
        line_end_is_word=line_end_is_word,
        unk_replaced=unk_replaced,
    )


def _line_ends(text: Text) -> Ints:
    starts = range(0, len(text), 1 << 24)
    return np.concatenate(
        [np.flatnonzero(text.array[s : s + (1 << 24)] == 10) + s + 1 for s in starts]
    )


def _read(folder: Path, file: Mapping[str, str], archive: Mapping[str, str] | None) -> bytes:
    path = folder / file["path"]
    sha256 = file.get("sha256")
    # Without a checksum of its own, a file can only be verified by way of its archive.
    if sha256 is None or not path.exists():
        from entrolab.corpora.download import obtain

        return obtain(folder, file, archive)
    data = path.read_bytes()
    if (found := hashlib.sha256(data).hexdigest()) != sha256:
        raise EntrolabError(
            f"{path} is not the published file: its SHA-256 is {found}, not {sha256}. "
            "Move it away to download the right one, or measure it with corpus=file."
        )
    return data


def joined_rows(name: str, original: str) -> Corpus:
    """A WikiText corpus as the transformers perplexity guide has it.

    The guide joins the rows of the Hub's copy with two line feeds. Each row is a line of the
    original with its line feed, except that a blank line is an empty row.
    """
    from entrolab.corpora.loading import load_corpus

    corpus = load_corpus(original)

    def read(split: str) -> Text:
        lines = corpus.split(split).data.splitlines(keepends=True)
        return Text.of([b"\n\n".join(line if line.strip() else b"" for line in lines)])

    return Corpus(name, {split: partial(read, split) for split in corpus.sources})
