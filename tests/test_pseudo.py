"""Masked and encoder-decoder models."""

import math

import pandas as pd
import pytest
from texts import corpus_of
from tiny_models import of_words

import entrolab
from entrolab import EntrolabError
from entrolab.estimators import Masked, Seq2Seq, Transformer

TEXTS = ["a b", "abc cab a", "c", "b ca ab ba", "cc a"]


def naive_masked_bits(network, tokenizer, text, masking, width):
    import torch

    encoded, bits = tokenizer(text, add_special_tokens=False), 0
    ids, words = encoded.input_ids, encoded.word_ids()
    for i, token in enumerate(ids):
        is_hidden = [
            j == i or (masking == "word" and j > i and word == words[i])
            for j, word in enumerate(words)
        ]
        masked = [4 if hidden else own for own, hidden in zip(ids, is_hidden, strict=True)]
        start = max(0, min(i - width // 2, len(ids) - width))
        with torch.no_grad():
            logits = network(torch.tensor([[2, *masked[start : start + width], 3]])).logits
        bits -= logits[0, 1 + i - start].log_softmax(0)[token].item() / math.log(2)
    return bits


@pytest.mark.parametrize("masking", ["token", "word"])
@pytest.mark.parametrize(("architecture", "width"), [("bert", 10), ("roberta", 9)])
def test_pseudo_bits_equal_a_plain_loop_at_any_length(architecture, width, masking):
    model, texts = of_words(architecture), [*TEXTS, " ".join(TEXTS * 2)]
    found = entrolab.breakdown(corpus_of(test=texts), Masked(model, masking=masking)).bits
    expected = [naive_masked_bits(*model, text, masking, width) for text in texts]
    assert found.tolist() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("model", "text", "masking", "nats"),
    [
        ("google-bert/bert-base-cased", "Hello world!", "token", 12.4107),
        ("google-bert/bert-base-uncased", "The traveler lost the souvenir.", "token", 18.0147),
        ("google-bert/bert-base-uncased", "The traveler lost the souvenir.", "word", 32.7798),
    ],
)
def test_published_pseudo_log_likelihoods(hub, model, text, masking, nats):
    rows = entrolab.estimate(corpus_of(test=text), Masked(hub(model), masking=masking))
    assert rows.bits[0] * math.log(2) == pytest.approx(nats, rel=1e-4)
    assert rows.kind[0] == "pseudo"


@pytest.mark.parametrize("batch_size", [1, None])
def test_a_targets_bits_are_the_models_own_loss(batch_size):
    import torch

    network, tokenizer = model = of_words("t5")
    pairs = pd.DataFrame({"text": TEXTS * 2, "Source": [*TEXTS[::-1], *TEXTS]})
    expected = []
    for target, source in pairs.itertuples(index=False):
        inputs, labels = (torch.tensor([tokenizer.encode(t)]) for t in ("c " + source, target))
        expected.append(network(inputs, labels=labels).loss.item() * labels.numel() / math.log(2))
    estimator = Seq2Seq(model, prefix="c ", batch_size=batch_size)
    found = entrolab.breakdown(entrolab.load_corpus(test=pairs), estimator).bits
    assert found.tolist() == pytest.approx(expected, rel=1e-4)


def test_a_pseudo_score_is_never_ranked(tiny_model):
    corpus = corpus_of(test=TEXTS)
    rows = [
        entrolab.estimate(corpus, e) for e in (Masked(of_words("bert")), Transformer(tiny_model))
    ]
    assert rows[0].bits[0] < rows[1].bits[0]
    lines = entrolab.report(pd.concat(rows), "terminal").splitlines()
    assert not {"*", "†"} & set(next(line for line in lines if "pseudo" in line))
    assert "†" in next(line for line in lines if line.startswith("transformer"))


def test_the_wrong_kind_of_model_or_corpus_is_named(tiny_model):
    with pytest.raises(EntrolabError, match="no masked language model"):
        entrolab.estimate(corpus_of(test="a"), Masked(tiny_model))
    with pytest.raises(EntrolabError, match="no column source"):
        entrolab.estimate(corpus_of(test="a"), Seq2Seq(of_words("t5")))


@pytest.mark.parametrize(("kind", "architecture"), [(Masked, "bert"), (Seq2Seq, "t5")])
def test_unknown_tokens_are_shown_and_past_half_refused(kind, architecture):
    def measure(text, source="a"):
        corpus = entrolab.load_corpus(test=pd.DataFrame({"text": [text], "source": [source]}))
        return entrolab.estimate(corpus, kind(of_words(architecture)))

    rows = measure("a ሰው b c")
    assert rows.unknown_share[0] == 1 / 4
    assert {"unknown", "0.250"} <= set(entrolab.report(rows, "markdown").split())
    with pytest.raises(EntrolabError, match=r"75% of the text's tokens are \[UNK\].*script"):
        measure("ሰው ልጅ ሁሉ a")
    if kind is Seq2Seq:
        with pytest.raises(EntrolabError, match="100% of the source's"):
            measure("a", "ሰው")
