"""An untrained tokenizer and network for a recipe."""

import math
from typing import Any

import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import GPTNeoXConfig, GPTNeoXForCausalLM, PreTrainedTokenizerFast

from entrolab.corpora.text import Text
from entrolab.runtime.machine import require_memory

from ..loading.devices import free_bytes
from ..loading.lstm import Lstm, LstmConfig
from ..scoring.workers import interruptibly
from .recipe import Recipe

START = "<|start|>"
BYTES_PER_SUBWORD = 400  # A short text cannot teach many.
MAX_TOKENIZER_TRAINING_BYTES = 1 << 26
EPOCHS_WITHOUT_DROPOUT = 4

_PIECES = (
    r" ?<unk>| ?[\p{L}\p{M}]{1,24}| ?\p{N}{1,4}| ?[^\s\p{L}\p{M}\p{N}]{1,16}|\s{1,16}(?!\S)|\s"
)


def new_tokenizer(train: Text, recipe: Recipe) -> Any:
    """Return a BPE tokenizer learned from the training text. For bytes, no pair is merged."""
    tokenizer = Tokenizer(models.BPE())
    steps = [
        pre_tokenizers.Split(Regex(_PIECES), "isolated"),
        pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
    ]
    tokenizer.pre_tokenizer, tokenizer.decoder = (
        pre_tokenizers.Sequence(steps),
        decoders.ByteLevel(),
    )
    n_merges = len(train) // BYTES_PER_SUBWORD if recipe.unit == "subword" else 0
    trainer = trainers.BpeTrainer(
        vocab_size=min(recipe.vocabulary, 257 + n_merges),
        special_tokens=[START],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    starts = range(0, len(train), (len(train) // MAX_TOKENIZER_TRAINING_BYTES + 1) << 16)
    sample = (train.data[start : start + (1 << 16)].decode(errors="ignore") for start in starts)
    interruptibly(lambda: tokenizer.train_from_iterator(sample, trainer))
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token=START, eos_token=START)


def new_network(recipe: Recipe, tokenizer: Any, n_train_tokens: int, device: torch.device) -> Any:
    width, n_weights = recipe.width, 12 * recipe.layers * recipe.width**2
    floats_per_token = 24 * recipe.layers * width + 3 * len(tokenizer)
    require_memory(
        20 * (n_weights + width * len(tokenizer))
        + 2 * recipe.batch * recipe.window * floats_per_token,
        "Training this model",
        "Lower estimator.batch, window, width or layers.",
        free_bytes(device),
    )
    epochs = min(recipe.epochs, recipe.tokens / n_train_tokens)
    dropout = 0.0 if epochs <= EPOCHS_WITHOUT_DROPOUT else 0.15
    common = {
        "vocab_size": len(tokenizer),
        "hidden_size": width,
        "max_position_embeddings": recipe.window,
        "initializer_range": 0.5 / math.sqrt(width),
        "tie_word_embeddings": True,
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
    }
    if recipe.architecture == "lstm":
        # Two layers of h units, and the way back to the width: 12 h² + 5 h width weights.
        units = round((math.sqrt(25 * width**2 + 48 * n_weights) - 5 * width) / 24)
        config = LstmConfig(state_size=units, num_hidden_layers=2, dropout=dropout, **common)
        return Lstm(config).to(device)
    config = GPTNeoXConfig(
        num_hidden_layers=recipe.layers,
        num_attention_heads=width // next(size for size in (64, 32, 16) if width % size == 0),
        intermediate_size=4 * width,
        rope_parameters={"rope_type": "default", "rope_theta": 1e4, "partial_rotary_factor": 0.5},
        use_parallel_residual=False,
        hidden_dropout=dropout,
        **common,
    )
    return GPTNeoXForCausalLM(config).to(device)
