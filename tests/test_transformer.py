import math
import shutil
from pathlib import Path

import naive
import pandas as pd
import pytest
import tiny_models
import torch
from texts import corpus_of, estimates, prose
from tiny_models import END
from torch.utils._python_dispatch import TorchDispatchMode

import entrolab
from entrolab import EntrolabError
from entrolab.estimators import Dynamic, Transformer
from entrolab.estimators.neural.scoring import heads, windows


def row(text, model, **settings):
    return entrolab.estimate(corpus_of(test=text), Transformer(model, **settings)).iloc[0]


def span_bits(text, model, **settings):
    return estimates(corpus_of(test=text), Transformer(model, **settings))[0].spans.bits


def fixed_model(folder, logits, **options):
    """A model that gives these logits to its first tokens, whatever the context."""

    def edit(network):
        network.lm_head.weight.zero_()
        network.lm_head.bias.fill_(-1e4)
        network.lm_head.bias[: len(logits)] = torch.tensor(logits)

    return tiny_models.save(folder, "phi", edit=edit, **options)


@pytest.mark.parametrize("length", [1, 3, 4, 5, 8, 10])
@pytest.mark.parametrize("stride", [1, 2, 4])
def test_each_token_is_scored_once_after_one_start_token(tiny_model, length, stride):
    text = b"zebra runs"[:length]
    expected = naive.transformer_bits(tiny_models.load(tiny_model), list(text), END, 4, stride)
    assert min(expected) > 0
    assert span_bits(text, tiny_model, window=4, stride=stride) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("architecture", sorted(tiny_models.ARCHITECTURES.keys() - {"bert"}))
def test_equals_the_models_own_forward_pass(tmp_path, architecture):
    model, text = tiny_models.save(tmp_path, architecture), prose(12).encode()
    expected = naive.transformer_bits(tiny_models.load(model), list(text), END, 16, 8)
    assert span_bits(text, model) == pytest.approx(expected, abs=1e-4)


def test_a_model_that_defeats_the_fast_paths_takes_the_plain_path(tiny_model, monkeypatch):
    from transformers import GPT2LMHeadModel

    forward = GPT2LMHeadModel.forward

    def by_position(self, *arguments, **options):
        output = forward(self, *arguments, **options)
        output.logits *= 1 + output.logits[..., :1].abs().cumsum(1) / 10
        output.logits[..., 0] += (arguments or [options["input_ids"]])[0] % 7
        return output

    monkeypatch.setattr(GPT2LMHeadModel, "forward", by_position)
    text = prose(12).encode()
    expected = naive.transformer_bits(tiny_models.load(tiny_model), list(text), END, 16, 8)
    assert span_bits(text, tiny_model) == pytest.approx(expected, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("architecture", ["llama", "gemma2"])
def test_logits_are_computed_in_slices(tmp_path, monkeypatch, architecture):
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            self.size = max(self.size, getattr(result, "numel", int)())
            return result

    sizes = {"vocab_size": 40_000, "max_position_embeddings": 256}
    model = tiny_models.save(tmp_path, architecture, **sizes)
    monkeypatch.setattr(heads, "LOGITS_AT_ONCE", 1 << 19)
    with Largest() as largest:
        estimates(corpus_of(test="a" * 256), Transformer(model), threads=1)
    assert 0 < largest.size <= 256 * 40_000 / 7  # The weights are an eighth of the whole logits.


def test_eos_stands_in_for_a_missing_bos(tmp_path):
    model = tiny_models.save(tmp_path, "gpt2", tiny_models.byte_tokenizer(has_bos=False))
    found = row("a", model)
    assert found.start_token == "</s>"
    assert [found.bits] == pytest.approx(
        naive.transformer_bits(tiny_models.load(model), [97], END, 4, 4)
    )


def test_totals_are_divided_once(tmp_path):
    model = fixed_model(tmp_path, [math.log(0.001), math.log(0.5), math.log(0.499)])
    expected = (0.001 * 0.5**99) ** (-1 / 100)
    assert round(expected, 2) == 2.13
    assert row([b"\0", b"\1" * 99], model).perplexity == pytest.approx(expected)


def test_a_uniform_byte_model_gives_eight_bits_a_byte(tmp_path):
    found = row(["a b", "😀"], fixed_model(tmp_path, [0.0] * 256))
    assert (found.n_bytes, found.n_chars, found.n_words, found.n_units) == (7, 4, 3, 7)
    assert (found.bits_per_byte, found.bits_per_char) == pytest.approx((8, 14))


def test_a_half_precision_model_is_still_summed_in_full(tmp_path):
    found = row("a" * 903, fixed_model(tmp_path, [0.0] * 256), dtype="bfloat16")
    assert (found["dtype"], found.bits) == ("bfloat16", pytest.approx(8 * 903, rel=1e-6))


def test_batch_size_does_not_matter(tiny_model):
    documents = ["a", "zebra crossing at noon", "seven"]
    network = tiny_models.load(tiny_model)
    expected = [
        b for d in documents for b in naive.transformer_bits(network, d.encode(), END, 16, 8)
    ]
    for size in (1, 2, 3):
        assert span_bits(documents, tiny_model, batch_size=size) == pytest.approx(
            expected, abs=1e-4
        )


def test_special_token_strings_are_text(tiny_model):
    expected = naive.transformer_bits(tiny_models.load(tiny_model), b"a</s>b", END, 16, 8)
    assert span_bits("a</s>b", tiny_model) == pytest.approx(expected, abs=1e-4)


def test_remote_code_is_not_run_unless_asked_for(tiny_model, tmp_path):
    folder = Path(shutil.copytree(tiny_model, tmp_path / "model"))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = '{"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}'
    (folder / "config.json").write_text(f'{{"model_type": "own", "auto_map": {classes}}}')
    with pytest.raises(EntrolabError, match="trust_remote_code=true"):
        row("a", folder)
    assert not (tmp_path / "ran").exists()


def test_a_masked_model_is_refused(tmp_path):
    with pytest.raises(EntrolabError, match="not causal"):
        row("a b", tiny_models.save(tmp_path, "bert"))


def test_missing_weights_are_not_filled_in_at_random(tiny_model, tmp_path):
    config = Path(shutil.copytree(tiny_model, tmp_path / "model"), "config.json")
    config.write_text(config.read_text().replace('"n_layer": 2', '"n_layer": 3'))
    with pytest.raises(EntrolabError, match="would be random"):
        row("a", config.parent)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"window": 17}, "context, 16"),
        ({"window": 4, "stride": 5}, "skipped"),
        ({"stride": 0}, "from 1 to"),
        ({"device": "abacus"}, "device=abacus"),
        ({"protocol": "hf_gide"}, "Did you mean hf_guide"),
    ],
)
def test_bad_settings(tiny_model, settings, message):
    with pytest.raises(EntrolabError, match=message):
        row("a", tiny_model, **settings)


@pytest.mark.parametrize(("length", "stride"), [(40, 8), (33, 8), (40, 4), (41, 4), (5, 4)])
def test_hf_guide_equals_the_librarys_own_loss(tiny_model, length, stride):
    text, network = prose(20).encode("ascii", "ignore")[:length], tiny_models.load(tiny_model)
    losses, weights, done = [], [], 0
    for start in range(0, length, stride):
        inputs = torch.tensor([list(text[start : start + 8])])
        n_new, done = start + inputs.shape[1] - done, start + inputs.shape[1]
        labels = inputs.clone()
        labels[:, :-n_new] = -100
        if n_new > 1:
            losses.append(network(inputs, labels=labels).loss.item() * (n_new - 1))
            weights.append(n_new - 1)
        if done == length:
            break
    found = row(text, tiny_model, protocol="hf_guide", window=8, stride=stride)
    assert (found.kind, found.n_units) == ("emulated", sum(weights))
    assert found.perplexity == pytest.approx(math.exp(sum(losses) / sum(weights)), rel=1e-5)


# Computed with a plain loop over each model's forward pass, apart from this project.
@pytest.mark.parametrize(
    ("model", "n_tokens", "long_context", "short_context"),
    [
        ("distilbert/distilgpt2", 4498, 23317.15, 27285.03),
        ("openai-community/gpt2", 4498, 20880.63, 25051.24),
        ("EleutherAI/pythia-70m", 4474, 24394.89, 28719.55),
        ("HuggingFaceTB/SmolLM2-135M", 4678, 18500.96, 22833.29),
    ],
)
def test_reference_values(data, hub, model, n_tokens, long_context, short_context):
    text = data("wikitext-2-raw/wiki.test.raw").read_bytes()[:20_000]
    for window, stride, bits in ((1024, 512, long_context), (256, 256, short_context)):
        found = row(text, hub(model), window=window, stride=stride)
        assert (found.n_units, found.bits) == (n_tokens, pytest.approx(bits, rel=1e-4))


def test_the_guides_last_window_on_wikitext_costs_what_gpt2s_own_loss_says(data, hub):
    """The guide's 29.94 takes minutes. A token more or less anywhere would shift this window."""
    from transformers import AutoTokenizer

    name = hub("openai-community/gpt2")
    table = data("wikitext-2-raw/test-00000-of-00001.parquet")
    ids = AutoTokenizer.from_pretrained(name).encode("\n\n".join(pd.read_parquet(table).text))
    assert len(ids) == 287_644
    inputs = torch.tensor([ids[280 * 1024 :]])
    with torch.no_grad():
        nats = tiny_models.load(name)(inputs, labels=inputs).loss.item()
    estimator = Transformer(name, protocol="hf_guide", stride=1024, shard=280, shards=281)
    [found] = estimates(entrolab.load_corpus("wikitext2_guide"), estimator)
    assert found.n_units == inputs.numel() - 1
    assert found.bits / found.n_units == pytest.approx(nats / math.log(2), rel=1e-5)


@pytest.mark.parametrize("architecture", ["llama", "gpt_neox", "gemma2", "cohere"])
@pytest.mark.parametrize("stride", [1, 5, 15])
def test_memory_equals_strided_where_keys_depend_on_their_token_alone(
    tmp_path, monkeypatch, architecture, stride
):
    monkeypatch.setattr(windows, "CHAIN_WINDOWS", 2)
    model, text = tiny_models.save(tmp_path, architecture, num_hidden_layers=1), prose(15).encode()
    expected = naive.transformer_bits(tiny_models.load(model), text, END, 16, stride)
    found = span_bits(text, model, protocol="memory", stride=stride)
    assert found == pytest.approx(expected, abs=1e-4)


def test_memory_reaches_further_back_than_a_window(tmp_path):
    model, rest = tiny_models.save(tmp_path, "llama"), "x" * 19
    strided, memory = (
        [span_bits(first + rest, model, protocol=protocol)[-1] for first in "ab"]
        for protocol in ("strided", "memory")
    )
    assert strided[0] == pytest.approx(strided[1], abs=1e-5)
    assert abs(memory[0] - memory[1]) > 1e-3


def test_memory_refuses_absolute_positions(tiny_model):
    with pytest.raises(EntrolabError, match="rotary"):
        row("a", tiny_model, protocol="memory")


@pytest.fixture(scope="module")
def longrope(tmp_path_factory):
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [2.0, 3.0, 5.0, 9.0]}
    options = {"max_position_embeddings": 64, "original_max_position_embeddings": 16}
    return tiny_models.save(
        tmp_path_factory.mktemp("rope"), "phi3", rope_parameters=rope, **options
    )


@pytest.mark.parametrize("batch_size", [1, 2, 5])
def test_longrope_gives_each_window_its_own_frequencies(longrope, batch_size):
    documents = [prose(12).encode()[:length] for length in (50, 5, 17, 16, 12)]
    network = tiny_models.load(longrope)
    expected = [b for d in documents for b in naive.transformer_bits(network, d, END, 32, 16)]
    settings = {"window": 32, "batch_size": batch_size}
    assert span_bits(documents, longrope, **settings) == pytest.approx(expected, abs=1e-4)
    barely_learning = Dynamic(longrope, segment=4, learning_rate=1e-9, **settings)
    [found] = estimates(corpus_of(test=documents), barely_learning)
    assert found.spans.bits == pytest.approx(expected, abs=1e-3)


def test_memory_is_not_carried_past_longropes_switch(longrope):
    assert row("a" * 40, longrope, protocol="memory", window=16).n_units == 40
    with pytest.raises(EntrolabError, match="window=16 or protocol=strided"):
        row("a" * 40, longrope, protocol="memory", window=17)
