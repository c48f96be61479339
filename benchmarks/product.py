"""entrolab's side of each comparison. Each returns its answers as a list."""

import json
import subprocess
import sys
import tempfile
from itertools import pairwise, starmap
from pathlib import Path

from timing import Stopwatch


def command(watch: Stopwatch, words, runs=1, column="bits_per_unit"):
    """The whole command. Of several runs the last is timed, so it finds the others' records."""
    with tempfile.TemporaryDirectory() as folder:
        line = [Path(sys.executable).with_name("entrolab"), *words, f"results_dir={folder}"]
        for _ in range(runs):
            with watch:
                subprocess.run(line, check=True, capture_output=True)
        watch.note_memory()
        import entrolab

        return entrolab.load_results(folder).fillna({"order": 1}).query("order > 0")[column]


def shannon(watch: Stopwatch, path, max_order):
    import entrolab
    from entrolab.estimators import Shannon

    entrolab.estimate(
        entrolab.load_corpus("pydocs"), Shannon()
    )  # Imports, which no peer is timed on.
    with watch:
        rows = entrolab.estimate(
            entrolab.load_corpus(path, encoding=None), Shannon("byte", max_order)
        )
    return rows.bits_per_unit[1:].tolist()


def short_documents(watch: Stopwatch, path):
    """A million of them, under F_1..F_8 and a word 5-gram."""
    from entrolab import Corpus, Text, estimate
    from entrolab.estimators import KneserNey, Shannon

    lines = [line for line in Path(path).read_bytes().splitlines() if line][:1_000_000]
    with watch:
        corpus = Corpus("lines", {"all": lambda: Text.of(lines)})
        return [
            estimate(corpus, e).bits.iloc[-1]
            for e in (Shannon("byte", 8), KneserNey("word", split="test"))
        ]


def five_folds(watch: Stopwatch, path, is_one_job):
    from entrolab import Corpus, Text, estimate, load_corpus
    from entrolab.estimators import KneserNey
    from entrolab.jobs.folds import fold_edges

    def fold(start, end):
        train, test = Text.of([text.data[end:], text.data[:start]]), text.part(start, end)
        return Corpus("fold", {"train": lambda: train, "test": lambda: test})

    estimate(load_corpus("pydocs"), KneserNey())  # Imports.
    text = (whole := load_corpus(path)).split("all")
    corpora = [whole] if is_one_job else starmap(fold, pairwise(fold_edges(text, 5)))
    with watch:
        return sum(estimate(corpus, KneserNey()).bits for corpus in corpora).tolist()


def many_records(watch: Stopwatch, n):
    """Copies of one record with blocks, each under a label of its own."""
    import entrolab
    from entrolab.estimators import KneserNey

    with tempfile.TemporaryDirectory() as folder:
        rows = entrolab.estimate(entrolab.load_corpus("pydocs"), KneserNey(orders=[3]), folder)
        record = json.loads(Path(rows.record[0]).read_text())
        for i in range(1, n):
            own = {"labels": {"n": i}, "file_key": f"{i:064}", "job_key": f"{i:064}"}
            Path(folder, f"{i}.record.json").write_text(json.dumps(record | own))
        with watch:
            return [len(entrolab.load_results(folder))]


def transformer(watch: Stopwatch, model, path, by_line=False, **settings):
    """Timed once the model is loaded, as the peers are. Also notes the matrix products' work."""
    from torch.nn import Linear
    from transformers.pytorch_utils import Conv1D

    from entrolab import Context, Corpus, Text
    from entrolab.estimators import Transformer

    def score(documents):
        corpus = Corpus("text", {"test": lambda: Text.of(documents)})
        return next(Transformer(model, **settings).estimate(corpus, context)).bits

    context, text = Context(), Path(path).read_bytes()
    score([b"Warm up."])
    network = context.kept["model"][1].network
    head, sizes = network.get_output_embeddings(), []
    for layer in network.modules():
        if isinstance(layer, Linear | Conv1D) and layer is not head:
            layer.register_forward_hook(
                lambda layer, inputs, _: sizes.append(
                    inputs[0][..., 0].numel() * layer.weight.numel()
                )
            )
    documents = text.splitlines() if by_line else [text]
    with watch:
        bits = score(documents)
    n_tokens = len(context.kept["model"][1].subwords.encode(Text.of(documents)).ids)
    watch.flop = 2 * (sum(sizes) + n_tokens * head.weight.numel())
    return [bits]


def on_lines(watch: Stopwatch, estimator, path, by_line=True, **settings):
    """Timed once the model is loaded. For `Seq2Seq`, each line's source is the one before."""
    import pandas as pd

    from entrolab import Context, estimators, load_corpus

    def score(lines):
        table = {"text": lines[1:], "source": lines[:-1]} if is_paired else {"text": lines}
        return next(chosen.estimate(load_corpus(test=pd.DataFrame(table)), context)).bits

    chosen, context = getattr(estimators, estimator)(**settings), Context()
    is_paired, text = estimator == "Seq2Seq", Path(path).read_text()
    score(["Warm", "up."])
    with watch:
        return [score(text.splitlines() if by_line else [text])]


def matrix_products(watch: Stopwatch):
    """The machine's limit: large float32 products, one to a core, the best of several tries."""
    import torch

    from entrolab import Context
    from entrolab.estimators.neural.fast_paths.matmul import fast_linear

    def multiply(_):
        torch.set_num_threads(1)
        for _ in range(4):
            fast_linear(left, right)

    left, right, context = torch.randn(1536, 1536), torch.randn(1536, 1536), Context()
    watch.flop, tries = context.threads * 4 * 2 * 1536**3, []
    for _ in range(8):
        with watch:
            context.map(multiply, range(context.threads))
        tries.append(watch.seconds)
    watch.seconds = min(tries)
    return []
