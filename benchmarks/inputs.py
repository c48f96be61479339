"""The texts that are timed. Each is written to a file when first asked for."""

import random
import re
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np

import entrolab

MB = 1_000_000


def _whole_lines(data, start, end):
    return data[data.find(b"\n", start - 1) + 1 if start else 0 : data.rfind(b"\n", 0, end) + 1]


class Inputs:
    def __init__(self, folder, large_text, other_text, gguf_folder):
        self.other_source, self.gguf_folder = other_text, Path(gguf_folder)
        self.folder, self.source = Path(folder), large_text
        self.large = cache(self._large)

    def _large(self):
        return entrolab.load_corpus(self.source).split("all").data[: 100 * MB]

    def file(self, name, make):
        path = self.folder / name
        if not path.exists():
            with path.open("wb") as file:
                made = make()
                file.writelines([made] if isinstance(made, bytes) else made)
        return str(path)

    def english(self, megabytes):
        """Past 100 MB the text comes again with its letters renamed, so that it does not repeat."""

        def parts():
            letters = bytes(range(ord("a"), ord("z") + 1))
            for i, start in enumerate(range(0, megabytes, 100)):
                renamed = bytes(random.Random(i).sample(letters, 26)) if i else letters
                part = _whole_lines(self.large(), 0, (megabytes - start) * MB)
                yield part.translate(bytes.maketrans(letters, renamed))

        return self.file(f"english-{megabytes}", parts)

    def lines(self, start, end):
        """Without what `lmplz` aborts on, or splits on differently."""

        def make():
            part = _whole_lines(self.large(), int(start * MB), int(end * MB))
            return re.sub(rb"</?s>|<unk>|[\0\v\f]", b" ", part)

        return self.file(f"lines-{start}-{end}", make)

    def byte_names(self, path):
        """A text's bytes as one line of words, for `lmplz`."""
        return self.file(
            f"{Path(path).name}-named", lambda: Path(path).read_bytes().hex(" ").encode() + b"\n"
        )

    def letters(self):
        """As text8 is: 27 symbols and no line ends."""
        path = self.english(100)
        return self.file(
            "letters", lambda: entrolab.load_corpus(path, "shannon27").split("all").data
        )

    def other(self):
        return self.file("other", lambda: entrolab.load_corpus(self.other_source).split("all").data)

    def repetitive(self, megabytes):
        return self.file(
            f"repetitive-{megabytes}", lambda: self.large()[50 * MB :][:1000] * 1000 * megabytes
        )

    def google_shard(self):
        """The text's words in the form of Google Books n-grams, version 2."""

        def lines():
            for word, count in Counter(re.findall(rb"[A-Za-z]+", self.large())).items():
                for item in (word, word + b"_NOUN"):
                    yield from (b"%s\t%d\t%d\t1\n" % (item, y, count) for y in range(1990, 2008))

        return self.file("shard", lines)

    def random(self):
        return self.file("random", lambda: np.random.default_rng(0).bytes(50 * MB))

    def prose(self, model, n_tokens):
        from transformers import AutoTokenizer

        def make():
            tokenizer = AutoTokenizer.from_pretrained(model)
            text = entrolab.load_corpus("wikitext2_raw").split("test").data.decode()
            return tokenizer.decode(
                tokenizer.encode(text[: 8 * n_tokens], verbose=False)[:n_tokens]
            ).encode()

        return self.file(f"prose-{model.replace('/', '-')}-{n_tokens}", make)

    def gguf(self, quantisation):
        return str(self.gguf_folder / f"SmolLM2-135M-{quantisation}.gguf")

    def sentences(self, n):
        def make():
            text = entrolab.load_corpus("wikitext2_raw").split("test").data
            return b"\n".join(s.strip() for s in re.findall(rb"[^\n]+? \.(?= )", text)[:n])

        return self.file(f"sentences-{n}", make)
