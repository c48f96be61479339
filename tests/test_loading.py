"""Every form of a model gives the bits of its own forward pass."""

import json
import shutil
import threading
from functools import partial
from pathlib import Path

import naive
import pytest
import tiny_models
import torch
from texts import corpus_of, estimates, prose
from tiny_models import END

import entrolab
from entrolab import EntrolabError
from entrolab.estimators import Dynamic, Masked, Mixture, TrainedTransformer, Transformer
from entrolab.estimators.neural.loading import pretrained
from entrolab.estimators.neural.samples import samples

TEXT = prose(12).encode()
CORPUS = corpus_of(test=TEXT)


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return tiny_models.save(tmp_path_factory.mktemp("llama"), "llama")


def bits(model, text=TEXT, **settings):
    return estimates(corpus_of(test=text), Transformer(model, **settings))[0].spans.bits


def own_bits(network, start=END, ids=TEXT, tolerance=1e-4):
    return pytest.approx(naive.transformer_bits(network, ids, start, 16, 8), abs=tolerance)


def signature(model, **settings):
    return entrolab.estimate(CORPUS, Transformer(model, **settings)).signature[0]


def without_tokenizer(folder, destination):
    return shutil.copytree(folder, destination, ignore=shutil.ignore_patterns("tok*"))


def test_an_adapter_folder_is_put_on_its_base(llama, tmp_path):
    base = Path(shutil.copytree(llama, tmp_path / "base"))
    network = tiny_models.with_lora(tiny_models.load(base))
    network.save_pretrained(tmp_path / "lora")
    assert bits(tmp_path / "lora") == own_bits(network)
    assert bits(base) != own_bits(network)
    before = signature(tmp_path / "lora")
    tiny_models.save(base, "llama", edit=lambda network: network.lm_head.weight.mul_(2))
    assert signature(tmp_path / "lora") != before
    config = tmp_path / "lora/adapter_config.json"
    config.write_text(config.read_text().replace("q_proj", "k_proj"))
    with pytest.raises(EntrolabError, match="missing adapter keys"):
        bits(tmp_path / "lora")


def test_an_adapter_may_bring_added_tokens(llama, tmp_path):
    network, tokenizer = tiny_models.load(llama), tiny_models.byte_tokenizer()
    tokenizer.add_tokens(["zebra"])
    network.resize_token_embeddings(258, mean_resizing=False)
    network = tiny_models.with_lora(network)
    network.save_pretrained(tmp_path, save_embedding_layers=True)
    tokenizer.save_pretrained(tmp_path)
    assert bits(tmp_path, "a zebra") == own_bits(network, ids=[97, 32, 257])


def test_fine_tuning_an_adapter_saves_the_whole_model(llama, tmp_path):
    tiny_models.with_lora(tiny_models.load(llama)).save_pretrained(tmp_path / "lora")
    corpus = corpus_of(train=prose(300, 1), valid=prose(20, 2), test=TEXT)
    tuning = TrainedTransformer(model=tmp_path / "lora", tokens=16, learning_rate=0)
    tuned = entrolab.estimate(corpus, tuning, tmp_path)
    assert tuned.bits[0] == pytest.approx(bits(tmp_path / "lora").sum())
    assert (tmp_path / tuned.saved_model[0] / "model.safetensors").exists()


@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_a_bfloat16_model_keeps_its_precision_and_a_faint_adapter(tmp_path, architecture):
    folder, settings = tiny_models.save(tmp_path, architecture), {"batch_size": 1}
    targets = {"gpt2": ["c_attn"], "llama": ["q_proj", "v_proj"]}[architecture]
    options = {"fan_in_fan_out": architecture == "gpt2"}
    network = tiny_models.with_lora(tiny_models.load(folder).bfloat16(), targets, 0.01, **options)
    assert bits(network, **settings) == own_bits(network, tolerance=1e-3)
    with network.disable_adapter():
        plain = own_bits(network, tolerance=1e-3)
    assert bits(network, **settings) != plain
    assert bits(network, dtype="float32") != own_bits(network, tolerance=1e-3)
    assert entrolab.estimate(CORPUS, Transformer(network))["dtype"][0] == "bfloat16"
    with pytest.raises(EntrolabError, match="dtype=float32"):
        Dynamic(network)


def test_a_checkpoint_takes_its_tokenizer_from_elsewhere(llama, tmp_path):
    checkpoint, expected = without_tokenizer(llama, tmp_path / "500"), bits(llama)
    with pytest.raises(EntrolabError, match=r"no tokenizer\. Set estimator\.tokenizer"):
        bits(checkpoint)
    for tokenizer in (llama, f"{llama}/tokenizer.json", tiny_models.byte_tokenizer(), "bytes"):
        assert bits(checkpoint, tokenizer=tokenizer) == pytest.approx(expected)
    assert bits(tiny_models.load(checkpoint), tokenizer=llama) == pytest.approx(expected)
    assert signature(checkpoint, tokenizer=llama) != signature(checkpoint, tokenizer="bytes")


@pytest.mark.parametrize(
    ("kind", "config"),
    [("bpe", None), ("unigram", None), ("bpe", {"tokenizer_class": "LlamaTokenizer"})],
)
def test_a_sentencepiece_model_is_enough(tmp_path, kind, config):
    import sentencepiece

    folder = without_tokenizer(tiny_models.save(tmp_path / "a", "llama"), tmp_path / "b")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(prose(900).splitlines()),
        model_prefix=folder / "tokenizer",
        vocab_size=120,
        model_type=kind,
        character_coverage=1,
        minloglevel=2,
    )
    (folder / "tokenizer.vocab").unlink()
    if config:
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
    text = " ".join(prose(30).split())
    ids = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model")).encode(text)
    assert bits(folder, text) == own_bits(tiny_models.load(folder), 1, ids)


@pytest.mark.parametrize("architecture", ["mistral3", "gemma3"])
def test_a_multimodal_model_is_scored_on_text(tmp_path, architecture):
    network = tiny_models.save_multimodal(tmp_path, architecture)
    [found] = estimates(CORPUS, Transformer(tmp_path))
    assert found.spans.bits == own_bits(lambda ids: network(input_ids=ids))
    assert found.details["shortcuts"].startswith("linear")
    assert bits(network, tokenizer=tmp_path) == pytest.approx(found.spans.bits)


def test_a_model_that_is_spread_by_a_device_map_is_scored_as_it_is(llama, tmp_path):
    from transformers import AutoModelForCausalLM

    places = {"model.embed_tokens": "disk", "model.layers.0": "cpu", "model.layers.1": "disk"}
    places |= {"model.norm": "cpu", "model.rotary_emb": "cpu", "lm_head": "disk"}
    spread = AutoModelForCausalLM.from_pretrained(llama, device_map=places, offload_folder=tmp_path)
    expected = own_bits(tiny_models.load(llama))
    assert bits(spread) == expected
    assert bits(llama, device_map="auto") == expected
    assert signature(spread) == signature(spread)
    with pytest.raises(EntrolabError, match="as it is"):
        bits(spread, dtype="bfloat16")


def test_offloaded_weights_count_in_the_fingerprint(llama, tmp_path):
    import accelerate

    networks = [tiny_models.load(llama) for _ in range(2)]
    networks[1].model.norm.weight.data *= 2
    first, second = (accelerate.disk_offload(n, tmp_path / str(i)) for i, n in enumerate(networks))
    before = signature(first)
    for file in (tmp_path / "1").iterdir():
        shutil.copy(file, tmp_path / "0")
    assert bits(first) == pytest.approx(bits(second))
    assert signature(first) != before


class Codes(torch.nn.Parameter):
    """Integer weights that keep their scale as an attribute, as those of bitsandbytes do."""


class Int8Linear(torch.nn.Linear):
    def __init__(self, layer, gain):
        super().__init__(layer.in_features, layer.out_features, bias=False)
        scale = layer.weight.detach().abs().max() / 7
        self.weight = Codes((layer.weight / scale).round().to(torch.int8), requires_grad=False)
        self.weight.scale = gain * scale
        self.register_state_dict_pre_hook(lambda module, *_: module.weight.data.zero_())

    def forward(self, rows):
        return rows @ (self.weight.data * self.weight.scale).T


def test_a_quantised_model_is_scored_as_it_is_and_left_so(llama):
    networks = [tiny_models.load(llama) for _ in range(3)]
    for network, gain in zip(networks, (1, 1, 2), strict=True):
        mlp = network.model.layers[0].mlp
        mlp.up_proj, network.lm_head = Int8Linear(mlp.up_proj, gain), Int8Linear(network.lm_head, 1)
    expected = own_bits(networks[0])
    assert signature(networks[0]) == signature(networks[1]) != signature(networks[2])
    assert bits(networks[0].train()) == expected
    assert bits(llama) != expected
    assert all(module.training for module in networks[0].modules())
    with pytest.raises(EntrolabError, match="cannot learn"):
        estimates(CORPUS, Dynamic(networks[0]))


def test_a_model_that_cannot_be_copied_is_scored_without_being_patched(llama):
    network = tiny_models.load(llama)
    network.model.lock = threading.Lock()
    assert bits(network) == own_bits(network)
    assert not any("forward" in vars(module) for module in network.modules())


def test_the_memory_check_knows_about_quantisation():
    from transformers import AutoConfig, AutoModelForCausalLM

    with torch.device("meta"):
        shell = AutoModelForCausalLM.from_config(AutoConfig.for_model("llama"))
    n_weights, n_embedded = 6_738_415_616, 32_000 * 4096  # Llama 2 7B.
    assert pretrained.weight_bytes(shell, "bfloat16") == 2 * n_weights
    for quantisation, size in (({"load_in_8bit": True}, 1), ({"bits": 4}, 0.5)):
        shell.config.quantization_config = quantisation
        expected = size * (n_weights - n_embedded) + 2 * n_embedded
        assert pretrained.weight_bytes(shell, "bfloat16") == expected


class Bigram(torch.nn.Module):
    def __init__(self, n_tokens):
        super().__init__()
        torch.manual_seed(0)
        self.table, self.dropout = torch.nn.Embedding(n_tokens, n_tokens), torch.nn.Dropout()

    def forward(self, ids):
        return self.dropout(self.table(ids))


@pytest.mark.parametrize(("n_tokens", "start"), [(256, 0x0A), (257, 256)])
def test_a_module_or_a_function_on_bytes(n_tokens, start):
    module = Bigram(n_tokens)
    table = module.table.weight.detach().double()
    expected = (
        -table.log_softmax(1)[[start, *TEXT[:-1]], list(TEXT)].numpy()
        / torch.tensor(2.0).log().item()
    )
    for model in (
        module,
        lambda ids: table.numpy()[ids],
        (lambda ids: (table[ids], None), "bytes"),
    ):
        assert bits(model, window=8) == pytest.approx(expected, abs=1e-4)
    assert module.training


def test_a_function_gets_the_same_windows_and_estimators(llama):
    network = tiny_models.load(llama)
    pair = (lambda ids: network(ids).logits), tiny_models.byte_tokenizer()
    assert bits(pair, window=16) == own_bits(network)
    mixed = (
        estimates(CORPUS, Mixture(m, window=16, learning_rate=0))[0].bits for m in (pair, llama)
    )
    assert next(mixed) == pytest.approx(next(mixed))
    with pytest.raises(EntrolabError, match="cannot learn"):
        estimates(CORPUS, Dynamic(pair))
    repeated, module = corpus_of(test="ab" * 100), Bigram(256)
    [adapted] = estimates(repeated, Dynamic(module, segment=4, learning_rate=0.1))
    assert adapted.bits < bits(module, "ab" * 100).sum() / 2
    bert, tokenizer = tiny_models.of_words("bert")
    models = (bert, tokenizer), (lambda ids: bert(ids), tokenizer)
    masked = [estimates(corpus_of(test="a cab"), Masked(m, window=12))[0].bits for m in models]
    assert masked[0] == pytest.approx(masked[1])


def test_a_functions_signature_follows_what_it_computes():
    def with_row(row, value):
        table = torch.zeros(256, 256)
        table[row, 0] = value
        return lambda ids: table[ids]

    assert signature(with_row(200, 1)) == signature(with_row(200, 1)) != signature(with_row(200, 2))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda ids: torch.eye(256)[ids.roll(-1, 1)], "not causal"),
        (lambda ids: torch.zeros(len(ids), 256), r"shape \(1, 4, vocabulary\)"),
        (lambda ids: torch.zeros(1, 16, 256)[:, torch.arange(ids.shape[1])], "estimator.window"),
        (lambda ids: torch.zeros(*ids.shape, 300), "no tokenizer"),
        (lambda ids: torch.full((*ids.shape, 256), torch.nan), "not finite"),
        (7, "A model is a name"),
    ],
)
def test_a_function_gets_the_same_checks(function, message):
    with pytest.raises(EntrolabError, match=message):
        entrolab.estimate(CORPUS, Transformer(function))


def test_a_tokenizer_that_does_not_fit_is_right_or_named(tmp_path):
    options = {"vocab_size": 256, "bos_token_id": 50256, "eos_token_id": 50256}
    folder = tiny_models.save(tmp_path, "gpt2", **options)  # The tokenizer's </s> is 256.
    assert bits(folder) == own_bits(tiny_models.load(folder), 0x0A)
    with pytest.raises(EntrolabError, match="does not fit the model: </s> has id 256"):
        bits(folder, "a</s>b", protocol="lm_eval")
    with pytest.raises(EntrolabError, match="does not fit"):
        bits(Bigram(100), tokenizer="bytes")
    bert, tokenizer = tiny_models.of_words("bert")
    tokenizer.add_special_tokens({"mask_token": "<mask>"})
    with pytest.raises(EntrolabError, match="<mask> has id 11"):
        estimates(corpus_of(test="a"), Masked((bert, tokenizer)))


@pytest.mark.parametrize("quantisation", ["F32", "Q8_0", "Q4_0"])
@pytest.mark.parametrize("is_rescaled", [False, True])
def test_a_gguf_file_gives_the_bits_of_its_rounded_weights(tmp_path, quantisation, is_rescaled):
    network = tiny_models.load(tiny_models.save(tmp_path, "llama"))
    factors = torch.tensor([1.0, 2.0, 4.0, 8.0]) if is_rescaled else None
    file = tiny_models.save_gguf(tmp_path / "model.gguf", network, quantisation, factors)
    network.model.rotary_emb.inv_freq /= factors if is_rescaled else 1
    assert bits(file) == own_bits(network)


def test_a_gguf_file_can_be_adapted_fine_tuned_and_sampled(llama, tmp_path):
    file = tiny_models.save_gguf(tmp_path / "model.gguf", tiny_models.load(llama), "F32")
    corpus = corpus_of(train=prose(300, 1), valid=prose(20, 2), test=TEXT)
    for make in (partial(Dynamic, segment=4), lambda m: TrainedTransformer(model=m, tokens=64)):
        found, expected = (
            entrolab.estimate(corpus, make(m), tmp_path).bits[0] for m in (file, llama)
        )
        assert found == pytest.approx(expected)
    found, expected = (samples(m, n_documents=2).split("all").data for m in (file, llama))
    assert found == expected


def test_a_gguf_file_that_cannot_be_scored_is_named(llama, tmp_path):
    file = tiny_models.save_gguf(tmp_path / "yarn.gguf", tiny_models.load(llama), "F32", "yarn")
    (tmp_path / "cut.gguf").write_bytes(file.read_bytes()[:900])
    for model, message in [
        (file, "yarn RoPE scaling"),
        (tmp_path / "cut.gguf", "Cannot load"),
        (tmp_path / "absent.gguf", "no such file"),
        (tmp_path, "Name one of its GGUF files"),
        (f"{llama}/model.safetensors", "folder, not a file"),
    ]:
        with pytest.raises(EntrolabError, match=message):
            bits(model)
