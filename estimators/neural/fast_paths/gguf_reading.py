"""Reading a GGUF file's header once.

transformers parses it anew for the config, the tokenizer and the weights, and builds the table of
tensor names anew for each module. For a small model that takes most of the time.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from entrolab.errors import EntrolabError

try:
    import gguf
except ImportError:
    raise EntrolabError("A GGUF file needs the extra: pip install '.[gguf]'.") from None

_CONVERTER = "transformers.modeling_gguf_pytorch_utils"


class _Reader(gguf.GGUFReader):
    def __setattr__(self, name: str, value: Any) -> None:
        """The reader slices its memory map for each string, which a plain view does far faster."""
        super().__setattr__(name, np.asarray(value) if isinstance(value, np.memmap) else value)


@lru_cache(maxsize=1)
def _read(path: Path, *_changes: int) -> gguf.GGUFReader:
    return _Reader(path)


def read_gguf(file: str | Path) -> gguf.GGUFReader:
    stat = Path(file).stat()
    return _read(Path(file).resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


forget_gguf = _read.cache_clear


@contextmanager
def reading_once() -> Iterator[None]:
    """A release of transformers that does not look these names up just reads in its own way."""
    names = cache(gguf.get_tensor_name_map)
    without_bar = patch(_CONVERTER + ".tqdm", lambda tensors, **_: tensors, create=True)
    with patch.multiple(gguf, GGUFReader=read_gguf, get_tensor_name_map=names), without_bar:
        yield
