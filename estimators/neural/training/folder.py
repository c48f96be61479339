"""A trained model's folder: made once, whichever jobs ask for it."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
import transformers
from filelock import FileLock

from entrolab.arrays import Ints
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError
from entrolab.estimator import Context
from entrolab.runtime.atomic import write_atomically

from ...subwords import Subwords
from ..fast_paths.patches import onednn_matmul
from ..loading.devices import choose_device
from ..scoring.workers import computing
from ..settings import ModelSettings
from .loop import Training
from .networks import new_network, new_tokenizer
from .recipe import Recipe

SUMMARY = "training.json"  # Written last, so it marks a folder as whole.


def trained_folder(
    folder: Path,
    recipe: Recipe,
    start: ModelSettings | None,
    train: Text,
    valid: Text,
    device: str | None,
    context: Context,
) -> dict[str, Any]:
    """Finish any training that is still due, and return its summary."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"), computing(context), torch.random.fork_rng():
        if not (folder / SUMMARY).exists():
            torch.manual_seed(recipe.seed)
            training, tokenizer = _prepare(recipe, start, train, valid, device, context)
            summary = training.run(progress := folder / "progress.part", context)
            transformers.logging.disable_progress_bar()
            training.network.save_pretrained(folder)
            tokenizer.save_pretrained(folder)
            with write_atomically(folder / SUMMARY) as file:
                file.write(msgspec.json.encode(summary))
            progress.unlink(missing_ok=True)
        return msgspec.json.decode((folder / SUMMARY).read_bytes())


def _prepare(
    recipe: Recipe,
    start: ModelSettings | None,
    train: Text,
    valid: Text,
    device: str | None,
    context: Context,
) -> tuple[Training, Any]:
    if start is None:
        with context.progress("Learning the subwords", None):
            subwords = Subwords(new_tokenizer(train, recipe))
        first = subwords.tokenizer.bos_token_id
        streams = [_stream(subwords, text, first) for text in (train, valid)]
        network = new_network(recipe, subwords.tokenizer, len(streams[0]), choose_device(device))
        onednn_matmul(network)
        window = recipe.window
    else:
        model = start.load(Context(context.threads, context.show_progress))  # A copy of its own.
        network, subwords, first = model.network, model.subwords, model.start_token
        streams = [_stream(subwords, text, first) for text in (train, valid)]
        window = min(recipe.window, model.context_length or recipe.window)
        model.require_trainable("Fine-tune the model that it was made from.")
        if not hasattr(network, "save_pretrained"):
            raise EntrolabError("Only a transformers model can be fine-tuned and saved.")
        for weights in network.parameters():
            weights.data = weights.data.clone()
        if hasattr(network, "merge_and_unload"):  # Otherwise only the adapter would be saved.
            network = network.merge_and_unload()
    training = Training(network, recipe, window, start is None, first, *streams)
    return training, subwords.tokenizer


def _stream(subwords: Subwords, text: Text, start_token: int) -> Ints:
    """Return the documents' tokens end to end, with the start token between them."""
    tokens = subwords.encode(text)
    return np.insert(tokens.ids, tokens.edges[1:-1], start_token)
