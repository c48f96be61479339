"""One forward pass for each token of a text, with that token masked."""

from collections.abc import Sequence

import numpy as np

from entrolab.arrays import Floats
from entrolab.errors import EntrolabError
from entrolab.estimator import Context

from ..loading.model import LanguageModel
from .batches import Scores, as_bits, batches_of, on_device, run_batches
from .heads import Batch
from .own_tokens import Encoded


def masked_bits(
    model: LanguageModel,
    documents: Sequence[Encoded],
    window: int,
    whole_word: bool,
    batch_size: int | None,
    context: Context,
) -> Floats:
    """In a document longer than the window, each token gets the window that is centred on it."""
    if (mask := model.subwords.tokenizer.mask_token_id) is None:
        raise EntrolabError("This model's tokenizer has no mask token.")
    model.require_known(np.concatenate([[mask], *(d.ids for d in documents)]))
    n_tokens = np.array([d.stop - d.first for d in documents])
    if not n_tokens.any():
        raise EntrolabError("The tokenizer finds no tokens in this text.")
    if window <= (n_added := max(len(d.ids) - d.stop + d.first for d in documents)):
        raise EntrolabError(f"estimator.window must be over {n_added}, the tokens that are added.")
    owners, edges = np.repeat(range(len(documents)), n_tokens), np.cumsum(n_tokens) - n_tokens
    lengths = np.minimum([len(d.ids) for d in documents], window)[owners]

    def score(targets: Sequence[int]) -> Scores:
        inputs = np.empty((len(targets), lengths[targets[0]]), np.int64)
        scored, wanted = np.zeros(inputs.shape, np.bool_), np.empty(len(targets), np.int64)
        for row, target in enumerate(targets):
            d = documents[owners[target]]
            at, width = d.first + target - edges[owners[target]], inputs.shape[1] - n_added
            start = min(max(at - width // 2, d.first), d.stop - width)
            seen = np.r_[: d.first, start : start + width, d.stop : len(d.ids)]
            scored[row], wanted[row] = seen == at, d.ids[at]
            hidden = (seen >= at) & (d.words[seen] == d.words[at]) if whole_word else scored[row]
            inputs[row] = np.where(hidden, mask, d.ids[seen])
        arrays = (on_device(model, array) for array in (inputs, scored, wanted))
        return np.array(targets), as_bits(model.head.loss(Batch(*arrays)))

    # Rows of one length need no padding, which a masked model would have to be told to ignore.
    bits, batches = context.checkpoint.resume((len(owners),)), list[Sequence[int]]()
    for length in np.unique(lengths)[::-1]:
        left = np.flatnonzero((lengths == length) & np.isnan(bits)).tolist()
        batches += batches_of(model, left, [length] * len(left), batch_size)
    run_batches(model, score, batches, bits, context)
    return bits
