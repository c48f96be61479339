"""The `wikitext` task of lm-evaluation-harness."""

from dataclasses import replace
from pathlib import Path

import pytest

import entrolab
from entrolab.corpora import named
from entrolab.corpora.harness import articles, detokenized
from entrolab.estimators import Compressor, Transformer

TEXT = " \n = One = \n \n a @-@ b ( c ) . \n = = Part = = \n d \n = Two = \n é , f \n"


def test_articles_begin_at_titles_but_not_at_headings():
    assert list(articles(TEXT)) == [
        " = One = \n \n a @-@ b ( c ) . \n = = Part = = \n d ",
        " = Two = \n é , f \n",
    ]


def test_detokenizing():
    line = " = = A = = \n Bob 's 1 @,@ 000 @.@ 5 ° C , \" so \" ( or [ N ] ) ; the boys ' . \n"
    assert detokenized(line) == " == A ==\nBob's 1,000.5°C, \"so\" (or [N]); the boys'.\n"


def test_rates_divide_by_the_original_and_are_no_bounds(monkeypatch):
    monkeypatch.setattr(named, "_read", lambda *_: TEXT.encode())
    corpus = entrolab.load_corpus("wikitext2_harness")
    [row] = entrolab.estimate(corpus, Compressor()).itertuples()
    n_bytes = len(TEXT.encode()) - len(" \n\n")
    assert (row.kind, row.n_bytes, row.n_chars) == ("emulated", n_bytes, n_bytes - 1)
    assert row.n_words == len(TEXT.split()) + 2 * 2
    plain = entrolab.estimate(replace(corpus, divides_by_original=False), Compressor())
    assert plain.bits[0] == row.bits
    assert plain.signature[0] != row.signature


def test_two_articles_match_the_real_harness(data, hub, monkeypatch):
    """lm-evaluation-harness 0.4.13 printed these for GPT-2, with the task's own code."""
    text = Path(data("wikitext-2-raw/wiki.test.raw")).read_text()
    second = list(articles(text))[1]
    end = text.index(second) + len(second)
    monkeypatch.setattr(named, "_read", lambda *_: text[:end].encode())
    estimator = Transformer(hub("openai-community/gpt2"), protocol="lm_eval")
    [row] = entrolab.estimate(entrolab.load_corpus("wikitext2_harness"), estimator).itertuples()
    assert (row.word_perplexity, row.bits_per_byte) == pytest.approx((39.94453, 1.029220), 2e-5)
