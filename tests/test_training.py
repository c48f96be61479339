import json
import random
from dataclasses import replace

import pytest
from texts import corpus_of, prose

import entrolab
from entrolab.estimators import Dynamic, KneserNey, TrainedTransformer, Transformer
from entrolab.estimators.neural.training import loop

CORPUS = corpus_of(train=prose(6000), valid=prose(300, seed=1), test=prose(300, seed=2))
TINY = TrainedTransformer(layers=1, width=32, window=32, batch=8, tokens=10_000, threads=1)


def row(folder, corpus=CORPUS, **settings):
    return entrolab.estimate(corpus, replace(TINY, **settings), folder).iloc[0]


@pytest.mark.parametrize(("architecture", "unit"), [("transformer", "byte"), ("lstm", "subword")])
def test_it_learns_and_saves_a_folder_that_the_others_load(tmp_path, architecture, unit):
    trained = row(tmp_path, architecture=architecture, unit=unit, tokens=30_000)
    assert trained.kind == "held_out"
    assert trained.bits < entrolab.estimate(CORPUS, KneserNey("byte", 1)).bits[0]
    folder = tmp_path / trained.saved_model
    frozen = Transformer(folder, protocol="memory" if architecture == "transformer" else "strided")
    assert entrolab.estimate(CORPUS, frozen).bits[0] == pytest.approx(trained.bits)
    assert entrolab.estimate(CORPUS, Dynamic(folder)).bits[0] == pytest.approx(
        trained.bits, rel=0.05
    )


def test_the_lstm_has_as_many_weights(tmp_path):
    first, second = (row(tmp_path, architecture=a, tokens=1) for a in ("transformer", "lstm"))
    assert second.n_parameters == pytest.approx(first.n_parameters, rel=0.04)


def test_it_is_seeded_and_resumes_to_the_same_weights(tmp_path, monkeypatch):
    whole, rounds, one_round = row(tmp_path / "whole"), [], loop.Training._round

    def killed_once(self, i, *others):
        rounds.append(i)
        if rounds == list(range(8)):
            raise KeyboardInterrupt
        one_round(self, i, *others)

    monkeypatch.setattr(loop, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(loop.Training, "_round", killed_once)
    with pytest.raises(KeyboardInterrupt):
        row(tmp_path)
    assert row(tmp_path).bits == whole.bits
    assert rounds == [*range(8), *range(7, 20)]
    assert row(tmp_path, seed=1).bits != whole.bits


def test_the_checkpoint_is_chosen_on_valid_and_random_bytes_stay_at_eight(tmp_path):
    splits = {name: random.Random(name).randbytes(3000) for name in ("train", "valid", "test")}
    found = row(tmp_path, corpus_of(**splits), unit="byte", tokens=30_000)
    assert found.bits_per_byte >= 8
    unlike = corpus_of(train="a" * 5000, valid=splits["valid"][:256], test=splits["valid"][:255])
    found = row(tmp_path, unlike)
    history = dict(json.loads(found.valid_bits_per_token))
    assert found.chosen_at_tokens == min(history, key=history.get) < found.trained_tokens
    assert found.bits_per_unit == pytest.approx(history[found.chosen_at_tokens], abs=0.01)
    assert found.bits_per_unit < history[found.trained_tokens] - 0.03


def test_the_test_text_plays_no_part_and_the_model_is_trained_once(tmp_path):
    other = corpus_of(train=prose(6000), valid=prose(300, seed=1), test="other text")
    first, second = row(tmp_path), row(tmp_path, other, scoring="mixture")
    assert (first.saved_model, first.training_seconds) == (
        second.saved_model,
        second.training_seconds,
    )


def test_fine_tuning_is_pretrained_and_leaves_the_original_alone(tmp_path, tiny_model):
    before = entrolab.estimate(CORPUS, Transformer(tiny_model)).bits[0]
    tuning = TrainedTransformer(model=tiny_model, batch=8, tokens=5000, learning_rate=0.01)
    [tuned] = entrolab.estimate(CORPUS, tuning, tmp_path).itertuples()
    assert tuned.kind == "pretrained"
    assert tuned.bits < 0.6 * before
    assert entrolab.estimate(CORPUS, Transformer(tiny_model)).bits[0] == before
