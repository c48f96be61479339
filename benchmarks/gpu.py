"""Times every neural estimator on a device beside its peer, on random models built from configs."""

import argparse
import logging
import math
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

os.environ["HF_HUB_OFFLINE"] = "1"

import peers
import product
import torch
import transformers as t
from timing import Stopwatch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

import entrolab
from entrolab.estimators import TrainedTransformer

END, PAD, MASK = "</s>", "<pad>", "<mask>"
# Qwen3-0.6B's shape, whose attention takes the most memory for its width.
QWEN3 = {"hidden_size": 1024, "intermediate_size": 3072, "head_dim": 128, "vocab_size": 151_936}
QWEN3 |= {"num_attention_heads": 16, "num_key_value_heads": 8, "tie_word_embeddings": True}


def new_tokenizer(text):
    rules = Tokenizer(models.BPE())
    rules.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    rules.decoder, alphabet = decoders.ByteLevel(), pre_tokenizers.ByteLevel.alphabet()
    options = {"special_tokens": [END, PAD, MASK], "initial_alphabet": alphabet}
    rules.train_from_iterator([text], trainers.BpeTrainer(show_progress=False, **options))
    return rules


def save_models(folder, text, is_small):
    """Return the folder of each. A small one has a single layer."""
    rules, ids = new_tokenizer(text), {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 1}
    shapes = {
        "gpt2": (t.AutoModelForCausalLM, 12, {}, "$A"),
        "qwen3": (t.AutoModelForCausalLM, 28, QWEN3, "$A"),
        "bert": (t.AutoModelForMaskedLM, 12, {}, f"{END} $A {END}"),
        "t5": (t.AutoModelForSeq2SeqLM, 6, {"decoder_start_token_id": 1}, f"$A {END}"),
    }
    torch.manual_seed(0)
    for name, (loader, n_layers, sizes, template) in shapes.items():
        config = t.AutoConfig.for_model(
            name, num_hidden_layers=1 if is_small else n_layers, **ids, **sizes
        )
        loader.from_config(config).save_pretrained(folder / name)
        # minicons puts a space before each target, as T5's own tokenizer does.
        rules.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=name == "t5")
        rules.post_processor = processors.TemplateProcessing(template, special_tokens=[(END, 0)])
        roles = dict.fromkeys(["bos_token", "eos_token", "cls_token", "sep_token"], END)
        tokenizer = t.PreTrainedTokenizerFast(
            tokenizer_object=rules, pad_token=PAD, mask_token=MASK, **roles
        )
        tokenizer.save_pretrained(folder / name)
    return [str(folder / name) for name in shapes]


def training(watch, architecture, text, folder, device, n_tokens):
    corpus = entrolab.load_corpus([text])
    estimator = TrainedTransformer(
        architecture=architecture, tokens=n_tokens, epochs=10**4, device=device
    )
    row = entrolab.estimate(corpus, estimator, folder)
    watch.seconds = row.training_seconds[0]
    return [row.bits[0]]


def cases(folder, device, is_small):
    """Return each case's two sides, and how far their answers may differ."""
    text = entrolab.load_corpus("pydocs").split("all").data.decode()
    gpt2, qwen3, bert, t5 = save_models(folder, text, is_small)
    lines = [line.strip() for line in text.splitlines() if len(line.split()) > 8 and line.isascii()]
    share = 50 if is_small else 1
    texts = {"long": text[: 400_000 // share], "short": text[: 40_000 // share]}
    texts["lines"] = "\n".join(lines[: 500 // share])
    for name, content in texts.items():
        (folder / name).write_text(content)
    long, short, lines = (folder / name for name in texts)

    def ours(estimator, model, path, **settings):
        options = {"by_line": path == lines, "model": model, "device": device, **settings}
        return partial(product.on_lines, estimator=estimator, path=path, **options)

    def peer(function, model, path, **settings):
        return partial(function, model=model, path=path, device=device, **settings)

    def guide(model, window):
        return peer(peers.guide_loop, model, long, window=window, stride=window // 2)

    train = partial(training, text=text, folder=folder, device=device, n_tokens=10**6 // share)
    return {
        "gpt2-stride": (ours("Transformer", gpt2, long), guide(gpt2, 1024), 5e-3),
        "gpt2-disjoint": (
            ours("Transformer", gpt2, long, protocol="lm_eval"),
            peer(peers.harness, gpt2, long),
            1e-4,
        ),
        "qwen3-stride": (ours("Transformer", qwen3, long, window=4096), guide(qwen3, 4096), 5e-3),
        "qwen3-memory": (ours("Transformer", qwen3, long, window=4096, protocol="memory"), None, 0),
        "qwen3-bfloat16-kl": (
            ours("Transformer", qwen3, long, dtype="bfloat16", reference=qwen3),
            None,
            0,
        ),
        "dynamic": (ours("Dynamic", gpt2, short), None, 0),
        "mixture": (ours("Mixture", gpt2, short), None, 0),
        "masked": (ours("Masked", bert, lines), peer(peers.minicons_masked, bert, lines), 1e-3),
        "seq2seq": (ours("Seq2Seq", t5, lines), peer(peers.minicons_seq2seq, t5, lines), 1e-3),
        "train-transformer": (partial(train, architecture="transformer"), None, 0),
        "train-lstm": (partial(train, architecture="lstm"), None, 0),
    }


def timed(side):
    watch = Stopwatch()
    [bits] = side(watch)
    return bits, watch.seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="with cpu, the models and texts are small")
    parser.add_argument("cases", nargs="*", help="all by default")
    options, all_agree = parser.parse_args(), True
    logging.disable(logging.WARNING)
    t.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder:
        known = cases(Path(folder), options.device, options.device == "cpu")
        for name in options.cases or known:
            ours, peer, tolerance = known[name]
            bits, seconds = timed(ours)
            line = f"{name:18} entrolab {seconds:6.2f} s"
            if peer:
                peer_bits, peer_seconds = timed(peer)
                all_agree &= (same := math.isclose(bits, peer_bits, rel_tol=tolerance))
                line += f"   peer {peer_seconds:6.2f} s   {peer_seconds / seconds:5.2f}×"
                line += f"   answers {'agree' if same else 'DIFFER'} ({bits / peer_bits - 1:+.1e})"
            print(line, flush=True)
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
