"""Prompts and chats: what is given is read, and only the rest is paid for."""

import json
import math
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import pytest
import tiny_models
import torch
from hypothesis import given
from hypothesis import strategies as st
from test_pseudo import naive_masked_bits
from test_subwords import trained
from texts import corpus_of, prose
from tiny_models import END

import entrolab
from entrolab import EntrolabError, Text
from entrolab.corpora.text import Turn
from entrolab.estimators import (
    Compressor,
    ContextMixing,
    Dynamic,
    KenLM,
    KneserNey,
    Masked,
    Mixture,
    Seq2Seq,
    Shannon,
    TrainedTransformer,
    Transformer,
)
from entrolab.estimators.neural.scoring.chats import encode_chats
from entrolab.estimators.subwords import Subwords

PROMPTS = ["a long prompt that fills two windows of 16: ", "", "ab", "é\n", "unanswered"]
ANSWERS = ["b c", "no prompt", "c a", " né", ""]
TEMPLATE = (
    "{% for m in messages %}</s>{{ m.role[0] }}:{{ m.content }}</s>\n{% endfor %}"
    "{% if messages[0].role == 'tool' %}{{ raise_exception('No tools.') }}{% endif %}"
)


def table(prompts=PROMPTS, answers=ANSWERS):
    return pd.DataFrame({"question": prompts, "text": answers})


def prompted(**tables):
    return entrolab.load_corpus(prompt_column="question", **tables or {"test": table()})


def chat(*contents, roles=("user", "assistant")):
    return [{"role": roles[i % len(roles)], "content": c} for i, c in enumerate(contents)]


@pytest.fixture(scope="module")
def chat_model(tmp_path_factory):
    tokenizer = tiny_models.byte_tokenizer()
    tokenizer.chat_template = TEMPLATE
    return tiny_models.save(tmp_path_factory.mktemp("chat"), "llama", tokenizer)


@pytest.mark.parametrize("settings", [{}, {"batch_size": 1, "reference": "itself"}])
def test_a_transformer_pays_for_the_answers_alone(tiny_model, settings):
    network, expected = tiny_models.load(tiny_model), []
    for prompt, answer in zip(PROMPTS, ANSWERS, strict=True):
        bits = naive.transformer_bits(network, (prompt + answer).encode(), END, 16, 8)
        expected.append(sum(bits[len(prompt.encode()) :]))
    estimator = Transformer(tiny_model, **settings | ({"reference": network} if settings else {}))
    found = entrolab.breakdown(prompted(), estimator)
    assert found.bits.fillna(0).tolist() == pytest.approx(expected, rel=1e-5)
    assert "question" not in found
    [row] = entrolab.estimate(prompted(), estimator).itertuples()
    assert (row.n_bytes, row.n_chars, row.n_words, row.n_units) == (19, 18, 7, 19)
    assert sum(n_units for n_units, _, _ in json.loads(row.by_context)) == 19


def test_shards_and_words_leave_the_prompts_out_too(tiny_model, tmp_path):
    for shard in range(2):
        merged = entrolab.estimate(
            prompted(), Transformer(tiny_model, shard=shard, shards=2), tmp_path
        )
    whole = entrolab.estimate(prompted(), Transformer(tiny_model))
    assert (merged.n_units[0], merged.bits[0]) == (19, pytest.approx(whole.bits[0]))
    corpora = prompted(test=table(["to be"], [" or not"])), corpus_of(test="to be or not")
    found, expected = (entrolab.surprisal(c, Transformer(tiny_model), by="word") for c in corpora)
    assert found.text.tolist() == ["or", "not"]
    assert found.bits.tolist() == pytest.approx(expected.bits[2:].tolist())


LINES = prose(400).splitlines()
TRAIN = table([line[:9] for line in LINES], [line[9:] for line in LINES])
TINY = {"layers": 1, "width": 16, "window": 16, "tokens": 1, "unit": "byte"}


@pytest.mark.parametrize(
    "make",
    [
        lambda _: KneserNey("byte", 3),
        lambda _: KneserNey("char", 3),
        lambda _: KenLM("byte", 3),
        lambda model: KneserNey("subword", 2, tokenizer=model),
        lambda _: ContextMixing(memory_mb=1),
        lambda model: Dynamic(model, segment=4, learning_rate=0.01),
        lambda model: Mixture(model, learning_rate=0),
        lambda _: TrainedTransformer(**TINY),
    ],
)
def test_any_estimator_pays_what_the_answers_cost_within_the_whole(
    make, tiny_model, tmp_path, kenlm
):
    tables = {"train": TRAIN, "valid": TRAIN[:3], "test": table()[:4]}
    whole = corpus_of(
        **{k: (t.question + t.text)[t.text.str.strip() != ""].tolist() for k, t in tables.items()}
    )
    spans = entrolab.surprisal(whole, make(tiny_model), results_dir=tmp_path)
    given = np.array([len(prompt.encode()) for prompt in PROMPTS])[spans.document]
    paid = spans[spans.start >= whole.split("test").edges[spans.document] + given]
    found = entrolab.surprisal(prompted(**tables), make(tiny_model), results_dir=tmp_path)
    assert found.bits.tolist() == pytest.approx(paid.bits.tolist(), abs=1e-4)
    assert found.text.tolist() == paid.text.tolist()
    row = entrolab.estimate(prompted(**tables), make(tiny_model), tmp_path)
    assert (row.bits[0], row.n_units[0]) == (pytest.approx(paid.bits.sum()), len(paid))


def test_no_word_straddles_the_boundary():
    corpus = prompted(train=TRAIN, test=table(["an ab", "a "], ["c d", "b"]))
    found = entrolab.surprisal(corpus, KneserNey("word", 2))
    assert found.text.tolist() == ["c", " d", "", "b", ""]  # The empty ones end a line.
    assert entrolab.estimate(corpus, Shannon("word", 1)).n_units.tolist() == [3]


@given(st.text("at e", max_size=6), st.text("at e", min_size=1, max_size=6))
def test_no_subword_straddles_the_boundary(prompt, answer):
    whole = Text.of([(prompt + answer).encode()] * 2)
    whole = Text(whole.data, whole.edges, prompt_ends=whole.edges[:-1] + len(prompt))
    tokens = SENTENCE_PIECE.encode(whole)
    paid = tokens.ids[tokens.is_paid & (tokens.ends > len(prompt + answer))]
    assert (
        b"".join(SENTENCE_PIECE.spellings[i] for i in paid)
        == (" " * (not prompt) + answer).encode()
    )


SENTENCE_PIECE = Subwords(trained("sentence piece"))


def test_masked_and_seq2seq_models_read_the_prompt():
    rows = table(["c a", "b "], ["b", "ca"]).assign(source="a")
    bert, tokenizer = tiny_models.of_words("bert")
    found = entrolab.breakdown(prompted(test=rows[:1]), Masked((bert, tokenizer))).bits[0]
    logits = bert(torch.tensor([tokenizer.encode("c a [MASK]")])).logits[0, 3]
    assert found == pytest.approx(-logits.log_softmax(0)[6].item() / math.log(2), rel=1e-4)
    assert found != pytest.approx(naive_masked_bits(bert, tokenizer, "b", "token", 10))
    t5, tokenizer = tiny_models.of_words("t5")
    labels = torch.tensor([tokenizer.encode("b ca")])
    logs = t5(torch.tensor([tokenizer.encode("a")]), labels=labels).logits[0].log_softmax(1)
    expected = -logs[range(2, 5), labels[0, 2:]].sum().item() / math.log(2)
    found = entrolab.breakdown(prompted(test=rows), Seq2Seq((t5, tokenizer))).bits[1]
    assert found == pytest.approx(expected, rel=1e-4)


def test_folds_keep_each_rows_prompt():
    draw = np.random.default_rng(0)
    letters = draw.choice(list("jkmquvwx"), 400)
    rows = table(
        [f"Repeat this shared and rather long line: {c}" for c in letters],
        [c.upper() for c in letters],
    )
    with_prompts, without = (
        entrolab.estimate(entrolab.load_corpus(rows, prompt_column=column), KneserNey("char", 2))
        for column in ("question", None)
    )
    assert with_prompts.kind[0] == "cross_validated"
    assert without.bits_per_char[0] > 3
    assert with_prompts.bits_per_char[0] < 0.2


@given(
    st.lists(st.one_of(st.none(), st.integers(1, 4)), min_size=1, max_size=6).filter(any), st.data()
)
def test_the_parts_of_a_chat_share_out_its_replies(lengths, data):
    turns = tuple(Turn("role", b"given", n) for n in lengths)
    text = Text.of([b"x" * sum(filter(None, lengths))] * 2, turns=[turns] * 2)
    start = data.draw(st.integers(0, len(text) - 1))
    part = text.part(start, data.draw(st.integers(start + 1, len(text))))
    assert [sum(t.n_paid or 0 for t in own) for own in part.turns] == np.diff(part.edges).tolist()


def test_rows_are_compared_only_on_the_same_prompts():
    corpora = [
        prompted(test=TRAIN),
        prompted(test=TRAIN.assign(question="Other.")),
        entrolab.load_corpus(test=TRAIN),
    ]
    rows = [entrolab.estimate(corpus, ContextMixing(memory_mb=1)) for corpus in corpora]
    assert len({row.n_bytes[0] for row in rows}) == 1
    assert rows[0].compression_factor[0] == pytest.approx(8 / rows[0].bits_per_byte[0])
    for other in rows[1:]:
        with pytest.raises(EntrolabError, match="different texts"):
            entrolab.compare(rows[0], other)


CHATS = [chat("hi", "a</s>é"), chat("no reply"), chat("1", "", "2", "one", "3", "two", "bye")]


@pytest.mark.parametrize("kind", [Transformer, lambda model: Dynamic(model, learning_rate=1e-9)])
def test_a_chat_pays_for_the_assistants_turns_and_their_ends(chat_model, kind):
    network, expected = tiny_models.load(chat_model), []
    for messages in (CHATS[0], CHATS[2][:-1]):
        ids, is_paid = [], []
        for message in messages:
            content, is_reply = list(message["content"].encode()), message["role"] == "assistant"
            ids += [END, ord(message["role"][0]), ord(":"), *content, END, 0x0A]
            is_paid += [False] * 3 + [is_reply] * (len(content) + 1) + [False]
        bits = naive.transformer_bits(network, ids[1:], END, 16, 8)
        expected += [cost for cost, paid in zip(bits, is_paid[1:], strict=True) if paid]
    corpus = entrolab.load_corpus(test=pd.DataFrame({"text": CHATS}))
    spans = entrolab.surprisal(corpus, kind(chat_model))
    assert spans.bits.tolist() == pytest.approx(expected, abs=1e-3)
    assert spans.document.unique().tolist() == [0, 2]
    [row] = entrolab.estimate(corpus, kind(chat_model)).itertuples()
    assert (row.n_bytes, row.n_words, row.n_units) == (13, 3, 13 + 4)


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_a_chat_is_the_same_in_any_table(run, chat_model, suffix):
    parts = [{"type": "text", "text": "h"}, {"type": "text", "text": "i"}]
    rows = pd.DataFrame(
        {"messages": [chat("hi", "yes")], "prompt": [chat(parts)], "reply": ["yes"]}
    )
    rows.to_json(
        f"a{suffix}", orient="records", lines=True
    ) if suffix == ".jsonl" else rows.to_parquet(f"a{suffix}")
    words = f"corpus.path=a{suffix}", "estimator=transformer", f"estimator.model={chat_model}"
    assert run("corpus=file", *words, "corpus.column=messages")[0] == 0
    assert run("corpus=file", *words, "corpus.column=reply", "corpus.prompt_column=prompt")[0] == 0
    assert entrolab.load_results("results/runs").signature.nunique() == 1


def test_a_mixture_finds_a_reply_that_repeats_the_question(chat_model):
    passage = "".join(np.random.default_rng(0).choice(list("abcdefghijklmnop"), 200))
    corpus = entrolab.load_corpus(test=[chat(passage, passage)])
    found = entrolab.estimate(corpus, Mixture(chat_model, learning_rate=0))
    assert (found.n_units[0], found.bits_per_byte[0] < 2) == (201, True)


def test_the_template_counts_in_the_signature(chat_model):
    corpus, signatures = entrolab.load_corpus(test=CHATS), set()
    network, tokenizer = tiny_models.load(chat_model), tiny_models.byte_tokenizer()
    for tokenizer.chat_template in (TEMPLATE, TEMPLATE.replace(":", "="), TEMPLATE):
        signatures.add(entrolab.estimate(corpus, Transformer((network, tokenizer))).signature[0])
    assert len(signatures) == 2


def test_a_space_that_the_template_writes_joins_the_reply():
    tokenizer = trained("sentence piece")
    tokenizer.chat_template = "{% for m in messages %}<unk> {{ m.content }}{% endfor %}<unk>"
    reply = " ".join(prose(5).split())
    text = entrolab.load_corpus(test=[chat("a", reply)]).split("test")
    tokens, start = encode_chats(Subwords(tokenizer), text, 5)
    assert tokens.ids[tokens.is_paid].tolist() == [*tokenizer.encode(reply), start]


def test_what_cannot_be_scored_with_prompts_is_named(tiny_model, chat_model, tmp_path):
    def chats(*rows, **settings):
        return entrolab.load_corpus(test=list(rows), **settings)

    Path(book := tmp_path / "book.txt").write_text("a")
    calls = [{"role": "assistant", "content": None, "tool_calls": [{"name": "f"}]}]
    for corpus, estimator, message in [
        (prompted(), Compressor(), "no costs within a document"),
        (prompted(), Transformer(tiny_model, protocol="lm_eval"), "knows no prompts"),
        (prompted(test=table(), documents="line"), ContextMixing(), "one document"),
        (prompted(test=table(), alphabet="letters"), ContextMixing(), "alphabet=raw"),
        (prompted(test=table()[["text"]]), ContextMixing(), "Set corpus.prompt_column"),
        (prompted(test=table([7], ["a"])), ContextMixing(), "Row 1 .* holds 7"),
        (prompted(test=book), ContextMixing(), "needs a table"),
        (chats(*CHATS), ContextMixing(), "no chat template"),
        (chats(*CHATS), Transformer(tiny_model), "no chat template"),
        (chats(chat("a", "b", roles=("tool", "assistant"))), Transformer(chat_model), "No tools"),
        (chats([{"from": "gpt", "value": "a"}]), Transformer(chat_model), "role and content"),
        (chats(calls), Transformer(chat_model), "tool_calls"),
        (chats(chat("a", "b", roles=("human", "gpt"))), Transformer(chat_model), "No message"),
    ]:
        with pytest.raises(EntrolabError, match=message):
            entrolab.estimate(corpus, estimator)


# Computed with a plain forward pass, apart from this project.
def test_reference_values(hub):
    corpus = prompted(test=table(["The capital of France is"], [" Paris."]))
    found = entrolab.estimate(corpus, Transformer(hub("openai-community/gpt2")))
    assert found.bits[0] == pytest.approx(11.4057, abs=1e-3)
    messages = chat("What is the capital of France?", "The capital of France is Paris.")
    model = Transformer(hub("HuggingFaceTB/SmolLM2-135M-Instruct"))
    bits = entrolab.surprisal(entrolab.load_corpus(test=[messages]), model).bits
    assert (bits.sum(), bits.iloc[-1]) == pytest.approx((2.1508, 1.4226), abs=1e-3)
