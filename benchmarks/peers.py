"""The other programs' ways of getting the same numbers. Each returns its answers as a list."""

import io
import logging
import math
import re
import subprocess
import tempfile
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path

import numpy as np
from timing import Stopwatch

LMPLZ_MEMORY = "4G"


def _count_log_count(counts):
    return float(counts @ np.log2(counts))


def _conditional_entropies(block_sums, n, last_counts):
    """F_N from Σ c log2 c of each order. The text's last (N−1)-gram is no context, so it is cut."""
    sums = [n * math.log2(n), *block_sums]
    found = []
    for order in range(1, len(sums)):
        c = last_counts[order - 2] if order > 1 else 1
        cut = c * math.log2(c) - (c - 1) * math.log2(max(c - 1, 1))
        found.append((sums[order - 1] - cut - sums[order]) / (n - order + 1))
    return found


def np_unique(watch: Stopwatch, path, max_order):
    with watch:
        data = np.fromfile(path, np.uint8)
        keys, sums, last_counts = np.zeros(len(data) + 1, np.uint64), [], []
        for n in range(1, max_order + 1):
            keys = keys[:-1] << np.uint64(8) | data[n - 1 :]
            distinct, counts = np.unique(keys, return_counts=True)
            sums.append(_count_log_count(counts))
            last_counts.append(counts[np.searchsorted(distinct, keys[-1])])
        return _conditional_entropies(sums, len(data), last_counts)


def suffix_array(watch: Stopwatch, path, max_order):
    """Only the two library calls are timed; the passes that turn them into F_N are free."""
    from pydivsufsort import divsufsort, kasai

    with watch:
        data = np.fromfile(path, np.uint8)
        positions = divsufsort(data)
        common = kasai(data, positions)
    watch.note_memory()
    ranks = np.flatnonzero(positions >= len(data) - max_order)
    ranks = ranks[np.argsort(-positions[ranks])]
    sums, last_counts = [], []
    for n in range(1, max_order + 1):
        ends = np.flatnonzero(common < n)
        counts = np.diff(ends, prepend=-1)
        sums.append(_count_log_count(counts))
        last_counts.append(counts[np.searchsorted(ends, ranks[n - 1])])
    return _conditional_entropies(sums, len(data), last_counts)


def lmplz(watch: Stopwatch, train, test, orders):
    """Bits a token, from `lmplz` and then `query` for each order.

    `query` adds up a line in float32, which shows on a long one, so its scores are added here.
    """
    outputs = []
    with tempfile.TemporaryDirectory() as folder, watch:
        arpa = Path(folder, "model.arpa")
        for order in orders:
            options = ["-o", str(order), "-S", LMPLZ_MEMORY, "-T", folder, "--discount_fallback"]
            command = ["lmplz", *options, "--text", train, "--arpa", arpa]
            subprocess.run(command, check=True, capture_output=True)
            with Path(test).open("rb") as text:
                command = ["query", "-v", "word", arpa]
                outputs.append(
                    subprocess.run(command, stdin=text, check=True, capture_output=True).stdout
                )
    watch.note_memory()
    logs = (np.array(re.findall(rb" (\S+)\t", output), float) for output in outputs)
    return [-log10.mean() * math.log2(10) for log10 in logs]


def _best_device():
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def guide_loop(watch: Stopwatch, model, path, window, stride, device=None):
    """The method of the transformers guide: whole windows, with labels masking the overlap."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    device = device or _best_device()
    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32).to(device)
    with torch.no_grad():
        network(torch.zeros(1, 8, dtype=torch.long, device=device))
        with watch:
            ids = torch.tensor([tokenizer.encode(Path(path).read_text())], device=device)
            nats, scored_to = 0.0, 1
            for start in range(0, ids.shape[1], stride):
                inputs = ids[:, start : start + window]
                labels = inputs.clone()
                labels[:, : scored_to - start] = -100
                end = start + inputs.shape[1]
                nats += network(inputs, labels=labels).loss.item() * (end - scored_to)
                if (scored_to := end) == ids.shape[1]:
                    return [nats / math.log(2)]


def harness(watch: Stopwatch, model, path, device=None):
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    logging.disable(logging.WARNING)
    scorer = HFLM(model, dtype="float32", device=device or _best_device())

    def bits(text):
        request = Instance("loglikelihood_rolling", {}, (text,), 0)
        with redirect_stderr(io.StringIO()):  # It draws a bar for each window regardless.
            return -scorer.loglikelihood_rolling([request], disable_tqdm=True)[0] / math.log(2)

    bits("Warm up.")
    with watch:
        return [bits(Path(path).read_text())]


def lmppl(watch: Stopwatch, model, path):
    """Given the start token as text, so that it too scores each sentence's first token."""
    import torch

    threads = torch.get_num_threads()  # Importing lmppl asks for one thread only.
    from lmppl import LM
    from transformers import AutoModelForCausalLM, AutoTokenizer

    torch.set_num_threads(threads)
    # Its constructor probes the internet and passes options that transformers 5 has dropped.
    scorer = LM.__new__(LM)
    scorer.tokenizer = tokenizer = AutoTokenizer.from_pretrained(model, pad_token="<<PAD>>")
    scorer.device = _best_device()
    scorer.model = AutoModelForCausalLM.from_pretrained(model).to(scorer.device)
    scorer.model.resize_token_embeddings(len(tokenizer))
    scorer.pad_token_initialized, scorer.max_length = True, None
    scorer.loss_fct = torch.nn.CrossEntropyLoss(reduction="none")
    scorer.get_perplexity(["Warm up."])
    lines = Path(path).read_text().splitlines()
    with watch:
        found = scorer.get_perplexity([tokenizer.bos_token + line for line in lines], batch_size=16)
    lengths = map(len, tokenizer(lines)["input_ids"])
    return [sum(n * math.log2(p) for n, p in zip(lengths, found, strict=True))]


def minicons_masked(watch: Stopwatch, model, path, device=None):
    """A sentence at a time, which is its fastest: a batch is padded."""
    from minicons.scorer import MaskedLMScorer

    scorer = MaskedLMScorer(model, device or _best_device())
    scorer.tokenizer.batch_encode_plus = scorer.tokenizer  # transformers 5 has dropped this name.

    def bits(line):
        return -scorer.sequence_score([line], lambda x: x.sum().item(), base_two=True)[0]

    bits("Warm up.")
    with watch:
        return [sum(map(bits, Path(path).read_text().splitlines()))]


def minicons_seq2seq(watch: Stopwatch, model, path, device=None):
    """Each line given the one before. It adds no end markers, so they are given as text."""
    from minicons.scorer import Seq2SeqScorer
    from transformers import AutoModelForSeq2SeqLM

    device = device or _best_device()
    network = AutoModelForSeq2SeqLM.from_pretrained(model).to(device)
    scorer = Seq2SeqScorer(network, device, tokenizer=model)

    def bits(lines):
        found = scorer.conditional_score(
            lines[:-1], lines[1:], lambda x: x.sum().item(), False, True
        )
        return -sum(found)

    bits(["Warm", "up."])
    lines = [f"{line}</s>" for line in Path(path).read_text().splitlines()]
    with watch:
        return [sum(bits(lines[i : i + 9]) for i in range(0, len(lines) - 1, 8))]


def llama_perplexity(watch: Stopwatch, base, models, path, window):
    """KL in bits. One run saves the base's logits, and one for each model reads them."""
    from entrolab.runtime.machine import available_cores

    with tempfile.TemporaryDirectory() as folder, watch:
        logits = "--kl-divergence-base", Path(folder, "logits")
        command = "llama-perplexity", "-c", str(window), "-t", str(available_cores()), *logits
        run = partial(subprocess.run, check=True, capture_output=True, text=True, errors="replace")
        run([*command, "-m", base, "-f", path])
        outputs = [run([*command, "-m", model, "--kl-divergence"]).stdout for model in models]
    return [float(re.search(r"Mean +KLD: +(\S+)", out)[1]) / math.log(2) for out in outputs]


def zpaq(watch: Stopwatch, path):
    with tempfile.TemporaryDirectory() as folder, watch:
        archive = Path(folder, "text.zpaq")
        subprocess.run(["zpaq", "add", archive, path, "-m5"], check=True, capture_output=True)
        return [8 * archive.stat().st_size / Path(path).stat().st_size]


def pandas_counts(watch: Stopwatch, path):
    import pandas as pd

    with watch:
        table = pd.read_csv(path, sep="\t", header=None, usecols=[0, 2], quoting=3, na_filter=False)
        counts = table.groupby(0)[2].sum()
        counts = counts[~counts.index.str.endswith("_NOUN")].to_numpy()
        return [math.log2(counts.sum()) - _count_log_count(counts) / counts.sum()]
