"""The leading-space correction of Pimentel and Meister (2024).

A tokenizer that marks the start of a word shows a word's end only with the next token. With B
the tokens that begin with whitespace, and the end of the text:

    p(word | context) = p(its tokens | context) × p(B | context, word) / p(B | context)

A first word with no space before it is divided by the probability of starting so instead.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch

from entrolab.corpora.text import Text
from entrolab.estimator import Estimate

from .scorer import Scorer, token_spans
from .windows import Window


def corrected(scorer: Scorer, text: Text) -> Estimate:
    """Return token spans in which each word's last token pays for the boundary after it."""
    scorer, tokens = scorer.tokenized(text)
    model, subwords = scorer.local_model, scorer.model.subwords
    opens = np.array([spelling[:1].isspace() for spelling in subwords.spellings[:-1]])
    closes = np.array([spelling[-1:].isspace() for spelling in subwords.spellings[:-1]])
    ends_text = np.arange(len(opens)) == subwords.tokenizer.eos_token_id
    classes = torch.from_numpy(np.stack([opens | ends_text, ~opens])).to(model.device)

    # One more position after each document tells how likely its last word is to end there.
    ids = np.insert(tokens.ids, tokens.edges[1:], model.start_token)
    edges = tokens.edges + np.arange(len(tokens.edges))
    chains = []
    for begin, stop in pairwise(edges.tolist()):
        chains += scorer.chains(begin, stop - 1)
        chains[-1].append(Window(max(begin, stop - scorer.window), stop - 1, stop, True))
    scores = replace(scorer, model=replace(model, classes=classes)).score(ids, chains)
    bits, boundary_bits, unspaced_bits = scores.T

    firsts, extras = edges[:-1], edges[1:] - 1
    follows_word = opens[ids]
    follows_word[extras] = True
    follows_word[1:] &= ~closes[ids[:-1]]
    follows_word[firsts] = False
    moved = boundary_bits * follows_word
    bits = bits - moved + np.roll(moved, -1)
    bits[firsts] -= np.where(opens[ids[firsts]], boundary_bits[firsts], unspaced_bits[firsts])
    bits = np.maximum(np.delete(bits, extras), 0) + tokens.side_bits
    spans = token_spans(text, tokens, bits, tokens.side_bits, {})
    return Estimate(
        "pretrained", "subword", len(spans.ends), spans, model=str(scorer.settings.model)
    )
