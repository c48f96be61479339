"""Whatever changes what a model in memory computes changes its fingerprint."""

import hashlib

import pytest
import tiny_models
import torch
from texts import corpus_of

import entrolab
from entrolab.estimators import Transformer

CORPUS = corpus_of(test="zebra crossing")


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return tiny_models.save(tmp_path_factory.mktemp("llama"), "llama")


def fingerprint(network):
    return Transformer(network).identify(CORPUS).fingerprints["model"]


@pytest.mark.parametrize("architecture", sorted(tiny_models.ARCHITECTURES))
def test_an_unedited_model_is_known_by_its_config_tokenizer_and_weights(tmp_path, architecture):
    """Stored records hold this digest."""
    network = tiny_models.load(tiny_models.save(tmp_path, architecture))
    tokenizer = tiny_models.byte_tokenizer()
    texts = network.config.to_json_string() + tokenizer.backend_tokenizer.to_str()
    weights = b"".join(w.numpy().tobytes() for w in network.state_dict().values())
    network(torch.tensor([[1, 2]]))
    expected = hashlib.sha256(texts.encode() + weights).hexdigest()
    assert fingerprint((network.train(), tokenizer)) == expected


def test_each_state_of_the_adapters_gets_its_own_stored_number(llama, tmp_path):
    network = tiny_models.with_lora(tiny_models.with_lora(tiny_models.load(llama)), name="other")
    signatures = []

    def check():
        [row] = entrolab.estimate(CORPUS, Transformer(network), tmp_path).itertuples()
        ids = torch.tensor([[tiny_models.END, *b"zebra crossing"]])
        nats = network(input_ids=ids, labels=ids).loss.item()
        assert row.perplexity == pytest.approx(torch.e**nats, rel=1e-4)
        signatures.append(row.signature)

    check()
    with network.disable_adapter():
        check()
    network.set_adapter("other")
    check()
    network.base_model.model.model.layers[1].self_attn.v_proj.set_scale("other", 3)
    check()
    check()
    assert len(set(signatures)) == 4


def scaled_by(factor):
    return lambda _module, _inputs, output: output * factor


class Steering:
    def __init__(self, factor):
        self.vector = torch.full([32], factor)

    def add(self, _module, inputs):
        return inputs[0] + self.vector


def wrap_forward(layer, factor):
    forward = layer.mlp.forward
    layer.mlp.forward = lambda hidden: factor * forward(hidden)


EDITS = {
    "hook": lambda model, x: model.layers[0].mlp.register_forward_hook(scaled_by(x)),
    "pre-hook": lambda model, x: model.norm.register_forward_pre_hook(Steering(x).add),
    "forward": lambda model, x: wrap_forward(model.layers[0], x),
    "attribute": lambda model, x: setattr(model.layers[0].self_attn, "scaling", x),
    "buffer": lambda model, x: model.rotary_emb.inv_freq.mul_(x),
    "layer": lambda model, x: setattr(model.layers[0].mlp, "act_fn", torch.nn.LeakyReLU(x)),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_that_leaves_the_weights_alone_still_counts(llama, edit):
    networks = [tiny_models.load(llama) for _ in range(4)]
    for network, factor in zip(networks, (2.0, 2.0, 3.0), strict=False):
        EDITS[edit](network.model, factor)
    first, same, other, unedited = map(fingerprint, networks)
    assert first == same
    assert len({first, other, unedited}) == 3
    ids = torch.tensor([[tiny_models.END, *b"zebra crossing"]])
    expected = networks[0](ids, labels=ids).loss.exp().item()
    found = entrolab.estimate(CORPUS, Transformer(networks[0])).perplexity[0]
    assert found == pytest.approx(expected, rel=1e-4)
