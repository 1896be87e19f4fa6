"""Both linear kernels, whichever is the faster one on this processor."""

import weakref

import numpy as np
import plain
import pytest
import torch
import transformers as hf
from small_models import built
from support import sample

import treelens
from treelens.decoding import compiled
from treelens.decoding.spanning import maximum_spanning_tree
from treelens.models.devices import backend
from treelens.models.devices.backend import Backend
from treelens.models.devices.linear import Linear, accelerate

MAMBA = {"hidden_size": 16, "num_hidden_layers": 1}
T5 = {"d_model": 16, "num_layers": 2, "num_heads": 4, "d_kv": 4, "d_ff": 24}


@pytest.fixture(params=["torch", "onednn"])
def kernel(request, monkeypatch):
    monkeypatch.setattr(backend, "_wants_onednn", lambda: request.param == "onednn")
    if request.param == "onednn" and not torch.backends.mkldnn.is_available():
        pytest.skip("this build of torch has no oneDNN")
    assert Backend.select("cpu").facts()["kernel"] == request.param


@pytest.mark.parametrize("method", ["attention", "cpmi"])
@pytest.mark.parametrize("family", ["tiny", "gpt2"])
def test_each_kernel_gives_the_plain_definition_and_in_bfloat16_nearly(model, family, method, kernel):
    corpus = sample()[:1]
    words = corpus[0]
    expected = plain.attention(model(family), words) if method == "attention" else plain.cpmi(model(family), words)[:1]
    (exact,) = treelens.score(corpus, method, model(family)).matrices
    (rounded,) = treelens.score(corpus, method, model(family), precision="bfloat16").matrices
    np.testing.assert_allclose(exact, expected, atol=2e-4)
    np.testing.assert_allclose(rounded, exact, atol=0.05 if method == "attention" else 0.3)
    assert not np.array_equal(rounded, exact)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(("kind", "size"), [("mamba", MAMBA), ("t5", T5)])
@torch.no_grad()
def test_a_model_may_read_a_layers_weight_itself(kind, size, precision, kernel):
    torch.manual_seed(0)
    network = hf.AutoModel.from_config(hf.AutoConfig.for_model(kind, vocab_size=50, **size)).eval()
    network = network.get_encoder() if kind == "t5" else network
    ids = torch.tensor([[5, 6, 7, 8]])
    expected = network(ids).last_hidden_state
    accelerate(network, Backend.select("cpu", precision))
    tolerance = 1e-5 if precision == "float32" else 0.1
    torch.testing.assert_close(network(ids).last_hidden_state, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(("kind", "name"), [("gpt2", "h.0.mlp.c_fc"), ("gpt_neox", "layers.0.mlp.dense_h_to_4h")])
def test_a_layer_keeps_its_type_and_attributes_and_one_copy_of_its_weight(kind, name, precision, kernel):
    size = {"vocab_size": 50, "hidden_size": 40, "num_hidden_layers": 1, "num_attention_heads": 2}
    network = hf.AutoModel.from_config(hf.AutoConfig.for_model(kind, **size))
    layer, chosen = network.get_submodule(name), Backend.select("cpu", precision)
    layer_type, bias, original = type(layer), layer.bias, weakref.ref(layer.weight)
    rounded = layer.weight.detach().to(chosen.dtype).float().clone()
    attributes = {key: value for key, value in vars(layer).items() if not key.startswith("_")}
    accelerate(network, chosen)
    layer = network.get_submodule(name)
    assert isinstance(layer, layer_type) and layer.bias is bias and attributes.items() <= vars(layer).items()
    assert torch.equal(layer.weight, rounded)
    assert (original() is None) == (chosen.prepacks or precision == "bfloat16")


def test_a_model_without_attention_is_refused_and_does_not_crash(model, kernel, tmp_path):
    with pytest.raises(treelens.TreelensError, match="does not expose"):
        treelens.score(sample()[:1], "attention", built("mamba", MAMBA, model("tiny"), tmp_path))


def test_bfloat16_without_the_hardware_rounds_as_torch_does(monkeypatch):
    monkeypatch.setattr(backend, "_wants_onednn", lambda: False)
    torch.manual_seed(0)
    inputs, weight, bias = torch.randn(50, 64), torch.randn(40, 64), torch.randn(40)
    outputs = Linear(weight, bias, Backend.select("cpu", "bfloat16"))(inputs)
    expected = torch.nn.functional.linear(inputs.bfloat16(), weight.bfloat16(), bias.bfloat16())
    assert (outputs == expected).float().mean() > 0.99  # the order of a sum can tip its rounding


def test_the_spanning_tree_is_the_same_before_and_after_it_is_compiled(monkeypatch):
    scores = np.round(np.random.default_rng(0).normal(size=(50, 9, 9)))  # with ties
    scores += scores.swapaxes(1, 2).copy()
    signatures, compile_with = [], compiled.compiled
    monkeypatch.setattr(compiled, "compiled", lambda signature: signatures.append(signature) or compile_with(signature))
    monkeypatch.setattr(compiled, "_INTERPRETED_CELLS", scores.size + 1)
    decode = compiled.compiled_when_it_pays(maximum_spanning_tree.__wrapped__)
    interpreted = decode(scores)
    assert not signatures
    assert np.array_equal(decode(scores), interpreted) and np.array_equal(decode(scores), interpreted)
    assert len(signatures) == 1
