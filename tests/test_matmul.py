import pytest
import torch

from entrolab.estimators.neural.fast_paths import matmul


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("has_bias", [False, True])
def test_onednns_product_and_its_gradients_are_torchs(monkeypatch, is_transposed, has_bias):
    monkeypatch.setattr(matmul, "PREFERS_ONEDNN", True)
    torch.manual_seed(0)
    weights = torch.randn(24, 10).T if is_transposed else torch.randn(10, 24)
    inputs = [torch.randn(3, 7, 24), weights, *[torch.randn(10)] * has_bias]
    found = []
    for way in (matmul.fast_linear, torch.nn.functional.linear):
        output = way(*(tensor.requires_grad_() for tensor in inputs))
        found.append([output, *torch.autograd.grad(output.sin().sum(), inputs)])
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)
