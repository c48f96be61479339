"""Times entrolab beside its best peer on the same input, and checks that their answers agree."""

import argparse
import math
import shutil
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import peers
import product
from inputs import Inputs
from timing import measure, median_run

GPT2, DISTILGPT2 = "openai-community/gpt2", "distilbert/distilgpt2"
BERT, T5 = "google-bert/bert-base-cased", "google-t5/t5-small"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M"


@dataclass(frozen=True)
class Case:
    ours: partial
    peer: partial | None = None
    tolerance: float = 1e-6
    """Relative. Transformers' windows differ by the start token; bytes' floors differ too."""
    may_be_lower: bool = False


def command(*words, runs=1):
    return partial(product.command, words=words, runs=runs)


def shannon(path, max_order, unit="byte", encoding="utf-8-sig"):
    settings = f"estimator.unit={unit}", f"estimator.max_order={max_order}"
    return command("corpus=file", f"corpus.path={path}", f"corpus.encoding={encoding}", *settings)


def f_8(path, encoding="null"):
    peer = partial(peers.np_unique, path=path, max_order=8)
    return Case(shannon(path, 8, encoding=encoding), peer)


def f_32(path):
    work = {"path": path, "max_order": 32}
    return Case(partial(product.shannon, **work), partial(peers.suffix_array, **work))


def kneser_ney(train, test, unit, orders):
    files = f"corpus.train={train}", f"corpus.test={test}"
    settings = f"estimator.unit={unit}", f"estimator.orders={list(orders)}"
    return command("corpus=file", *files, "estimator=kneser_ney", *settings)


def words(train, test, orders):
    peer = partial(peers.lmplz, train=train, test=test, orders=orders)
    return Case(kneser_ney(train, test, "word", orders), peer, 1e-5)


def byte_orders(texts):
    files, orders = (texts.lines(0, 20), texts.lines(20, 21)), range(2, 11)
    train, test = map(texts.byte_names, files)
    peer = partial(peers.lmplz, train=train, test=test, orders=orders)
    return Case(kneser_ney(*files, "byte", orders), peer, 1e-4)


def disjoint(texts):
    work = {"model": GPT2, "path": texts.prose(GPT2, 12 * 1024)}
    ours = partial(product.transformer, **work, protocol="lm_eval")
    return Case(ours, partial(peers.harness, **work), 1e-5)


def strided(texts, model, window, n_windows, protocol="strided"):
    path = texts.prose(model, (n_windows + 1) * window // 2)
    work = {"model": model, "path": path, "window": window}
    ours = partial(product.transformer, **work, protocol=protocol)
    peer = partial(peers.guide_loop, **work, stride=window // 2)
    return Case(ours, peer, 5e-3, may_be_lower=protocol == "memory")


def sentences(texts):
    work = {"model": DISTILGPT2, "path": texts.sentences(2000)}
    return Case(
        partial(product.transformer, **work, by_line=True), partial(peers.lmppl, **work), 1e-5
    )


def scaled_words(texts, megabytes):
    return Case(kneser_ney(texts.english(megabytes), texts.lines(96, 97), "word", [5]))


def pseudo(estimator, peer, model, path):
    ours = partial(product.on_lines, estimator=estimator, path=path, model=model)
    return Case(ours, partial(peer, model=model, path=path), 1e-4)


def frozen_mixture(texts):
    """The peer is the same model alone."""
    work = {"model": DISTILGPT2, "path": texts.prose(DISTILGPT2, 12 * 1024), "by_line": False}
    ours = partial(product.on_lines, estimator="Mixture", learning_rate=0, **work)
    return Case(ours, partial(product.on_lines, estimator="Transformer", **work), may_be_lower=True)


def whole(estimator, path, *settings, split="all"):
    file = "corpus=file", f"corpus.path={path}", f"estimator.split={split}"
    return command(*file, f"estimator={estimator}", *settings)


def folds(path):
    """The peer is a job for each fold. Both sides are timed in Python, without start-up."""
    ours, peer = (partial(product.five_folds, path=path, is_one_job=one) for one in (True, False))
    return Case(ours, peer, 1e-4)


def context_mixing(path):
    return Case(whole("context_mixing", path), partial(peers.zpaq, path=path), may_be_lower=True)


def counts(path):
    settings = f"corpus.path={path}", "estimator.unit=word", "estimator.max_order=1"
    return Case(command("corpus=counts", *settings), partial(peers.pandas_counts, path=path))


def quantised(texts):
    base, *models = map(texts.gguf, ("F32", "Q8_0", "Q5_K_M", "Q4_K_M"))
    path, window = texts.prose(SMOLLM2, 50_000), 2048
    settings = (
        f"model={','.join(models)}",
        f"reference={base}",
        f"window={window}",
        "protocol=llama_cpp",
    )
    words = "-m", "corpus=file", f"corpus.path={path}", "estimator=transformer"
    ours = command(*words, *(f"estimator.{setting}" for setting in settings))
    peer = partial(peers.llama_perplexity, base=base, models=models, path=path, window=window)
    return Case(partial(ours, column="kl_bits_per_token"), peer, 1e-2)


ALL_SKIPS = "-m", "estimator=shannon,kneser_ney", "alphabet=raw,shannon27"
CASES = {
    "f8": lambda t: f_8(t.english(100), "utf-8-sig"),
    "f32": lambda t: f_32(t.english(100)),
    "word5": lambda t: words(t.lines(0, 85), t.lines(85, 89), [5]),
    "word2to6": lambda t: words(t.lines(0, 85), t.lines(85, 89), range(2, 7)),
    "byte2to10": byte_orders,
    "gpt2-disjoint": disjoint,
    "gpt2-stride": lambda t: strided(t, GPT2, 1024, 16),
    "distilgpt2-stride": lambda t: strided(t, DISTILGPT2, 1024, 24),
    "smollm2-memory": lambda t: strided(t, SMOLLM2, 2048, 16, "memory"),
    "sentences": sentences,
    "masked": lambda t: pseudo("Masked", peers.minicons_masked, BERT, t.sentences(24)),
    "seq2seq": lambda t: pseudo("Seq2Seq", peers.minicons_seq2seq, T5, t.sentences(500)),
    "frozen-mixture": frozen_mixture,
    "gguf-kl": quantised,
    "context-mixing": lambda t: context_mixing(t.lines(90, 98)),
    "context-mixing-other": lambda t: context_mixing(t.other()),
    "counts": lambda t: counts(t.google_shard()),
    "match-length": lambda t: Case(whole("match_length", t.english(100))),
    "match-length-repetitive": lambda t: Case(whole("match_length", t.repetitive(100))),
    "ppmd": lambda t: Case(whole("compressor", t.english(100))),
    "nsb": lambda t: Case(whole("shannon", t.english(100), "estimator.correction=nsb")),
    "guessing": lambda t: Case(whole("guessing", t.english(100), split="test")),
    "folds": lambda t: folds(t.lines(0, 30)),
    "folds-other": lambda t: folds(t.other()),
    "records": lambda t: Case(partial(product.many_records, n=10_000)),
    "small-file": lambda t: Case(shannon(t.english(1), 5, "char")),
    "all-skips": lambda t: Case(command(*ALL_SKIPS, runs=2)),
    "help": lambda t: Case(command("--help")),
    "f8-letters": lambda t: f_8(t.letters()),
    "f8-random": lambda t: f_8(t.random()),
    "f32-repetitive": lambda t: f_32(t.repetitive(50)),
    "f32-other": lambda t: f_32(t.other()),
    "short-documents": lambda t: Case(partial(product.short_documents, path=t.english(100))),
    **{f"f8-{n}MB": lambda t, n=n: Case(shannon(t.english(n), 8)) for n in (10, 100, 1000)},
    **{f"word5-{n}MB": partial(scaled_words, megabytes=n) for n in (10, 100, 800)},
}


def agrees(case, ours, theirs):
    return len(ours) == len(theirs) and all(
        math.isclose(a, b, rel_tol=case.tolerance, abs_tol=1e-9) or (case.may_be_lower and a < b)
        for a, b in zip(ours, theirs, strict=True)
    )


def describe(watch):
    return f"{watch.seconds:6.2f} s {watch.peak_bytes / 1e6:6.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"all by default, of: {', '.join(CASES)}")
    parser.add_argument("--text", default="enwik8", help="100 MB of English: a file or a corpus")
    parser.add_argument("--other", default="pydocs", help="any further text, such as Chinese")
    parser.add_argument("--gguf", default="gguf", help="the files of the study quantisation")
    options = parser.parse_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"no such case: {', '.join(unknown)}")
    limit = measure(product.matrix_products)
    peak_rate = limit.flop / limit.seconds
    print(f"CPU matrix products: {peak_rate / 1e9:.0f} GFLOP/s", flush=True)
    all_agree = True
    with tempfile.TemporaryDirectory() as folder:
        texts = Inputs(folder, options.text, options.other, options.gguf)
        has_gguf = Path(options.gguf).is_dir() and shutil.which("llama-perplexity")
        if not (options.cases or has_gguf):
            print(
                "gguf-kl is left out: it needs llama.cpp and the files of the study quantisation."
            )
        for name in options.cases or [name for name in CASES if name != "gguf-kl" or has_gguf]:
            case = CASES[name](texts)
            ours = median_run(case.ours)
            line = f"{name:23} entrolab {describe(ours)}"
            if case.peer:
                peer = median_run(case.peer)
                pairs = zip(ours.answers, peer.answers, strict=False)
                gap = max(((a - b) / max(b, 1e-3) for a, b in pairs), key=abs)
                all_agree &= (same := agrees(case, ours.answers, peer.answers))
                line += f"   peer {describe(peer)}   {peer.seconds / ours.seconds:5.2f}×"
                line += f"   answers {'agree' if same else 'DIFFER'} ({gap:+.1e})"
            if ours.flop:
                line += f"   {ours.flop / ours.seconds / peak_rate:.0%} of the limit"
            print(line, flush=True)
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
