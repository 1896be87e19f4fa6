"""Value-weighted attention against its definition, which is written out here for each architecture."""

import numpy as np
import pytest
import torch
import transformers as hf
from small_models import built, with_lora
from support import aligner_of, sample

import treelens
from treelens.plan.study import Plan, load_config

WIDTH, HEADS, HEAD = 32, 4, 8
SIZE = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": HEADS, "intermediate_size": 24}
SPECIAL = {"pad_token_id": 0, "bos_token_id": 101, "eos_token_id": 102}
SIZES = {
    "bert": SIZE,
    "roberta": SIZE,
    "xlm-roberta": SIZE,
    "distilbert": {"dim": WIDTH, "n_layers": 2, "n_heads": HEADS, "hidden_dim": 24},
    "electra": SIZE | {"embedding_size": 8},
    "albert": SIZE | {"embedding_size": 8},
    "deberta-v2": SIZE | {"relative_attention": True},
    "modernbert": SIZE | SPECIAL | {"cls_token_id": 101, "sep_token_id": 102, "local_attention": 8},
    "gpt2": SPECIAL | {"n_embd": WIDTH, "n_layer": 2, "n_head": HEADS},
    "gpt_neox": SIZE,
    "llama": SIZE | {"num_key_value_heads": 2},
    "qwen2": SIZE | {"num_key_value_heads": 1},
    "qwen3": SIZE | {"num_key_value_heads": 2, "hidden_size": 20, "head_dim": HEAD},  # heads wider than the model
}


def modules_of(network, layer):
    """The module that computes the values, and the output projection."""
    match network.config.model_type:
        case "distilbert":
            block = network.transformer.layer[layer].attention
            return block.v_lin, block.out_lin
        case "albert":
            block = network.encoder.albert_layer_groups[0].albert_layers[0].attention
            return block.value, block.dense
        case "deberta-v2":
            block = network.encoder.layer[layer].attention
            return block.self.value_proj, block.output.dense
        case "modernbert":
            return network.layers[layer].attn.Wqkv, network.layers[layer].attn.Wo
        case "gpt2":
            return network.h[layer].attn.c_attn, network.h[layer].attn.c_proj
        case "gpt_neox":
            return network.layers[layer].attention.query_key_value, network.layers[layer].attention.dense
        case "llama" | "qwen2" | "qwen3":
            return network.layers[layer].self_attn.v_proj, network.layers[layer].self_attn.o_proj
    block = network.encoder.layer[layer].attention
    return block.self.value, block.output.dense


def first_value_column(config, head):
    if config.model_type in ("gpt2", "modernbert"):
        return 2 * WIDTH + head * HEAD
    if config.model_type == "gpt_neox":
        return (3 * head + 2) * HEAD
    return head // (HEADS // getattr(config, "num_key_value_heads", HEADS)) * HEAD


@torch.no_grad()
def plain_definition(network, aligned):
    outputs = []
    modules = [modules_of(network, layer) for layer in range(2)]
    hooks = [each.register_forward_hook(lambda *call: outputs.append(call[2][0])) for each in dict(modules)]
    maps = network(torch.tensor([aligned.ids]), output_attentions=True).attentions
    for hook in hooks:
        hook.remove()
    weighted = []
    for layer, (_, projection) in enumerate(modules):
        weight = projection.weight if network.config.model_type == "gpt2" else projection.weight.T
        for head in range(HEADS):
            values = outputs[layer][:, first_value_column(network.config, head) :][:, :HEAD]
            weighted.append(maps[layer][0, head] * (values @ weight[head * HEAD : (head + 1) * HEAD]).norm(dim=1))
    pieces, spans = torch.stack(weighted).numpy(), aligned.spans
    return np.array([[pieces[:, i][:, :, j].sum(2).mean(1) for j in spans] for i in spans]).transpose(2, 0, 1)


def loaded(folder):
    return hf.AutoModel.from_pretrained(folder, attn_implementation="eager")


@pytest.fixture
def folder_of(once, model):
    def build(kind, folder):
        network = loaded(built(kind, SIZES[kind], model("tiny"), folder))
        with torch.no_grad():
            for name, parameter in network.named_parameters():
                if name.endswith("bias"):  # they start at zero, where leaving one out would not show
                    parameter.add_(torch.randn_like(parameter))
        network.save_pretrained(folder)

    return lambda kind: once(f"weighted-{kind}", lambda folder: build(kind, folder))


def assert_as_defined(scores, network, folder, corpus, channels=slice(None)):
    aligner = aligner_of(folder)
    for found, sentence in zip(scores.matrices, corpus, strict=True):
        expected = plain_definition(network, aligner.align(sentence))[channels]
        np.testing.assert_allclose(found, expected, atol=1e-4 * expected.max())


@pytest.mark.parametrize("kind", SIZES)
def test_it_equals_the_plain_definition(folder_of, kind):
    folder, corpus = folder_of(kind), sample("de")[:5]
    assert_as_defined(treelens.score(corpus, "weighted_attention", folder), loaded(folder), folder, corpus)


@pytest.mark.parametrize("kind", ["bert", "llama"])
def test_one_layer_and_bfloat16(folder_of, kind):
    folder, corpus = folder_of(kind), sample()[:2]
    second = treelens.score(corpus, "weighted_attention", folder, layers=2)
    assert_as_defined(second, loaded(folder), folder, corpus, slice(HEADS, None))
    exact, rounded = (
        treelens.score(corpus, "weighted_attention", folder, layers=1, precision=precision).matrices[0]
        for precision in ("float32", "bfloat16")
    )
    assert 0 < np.linalg.norm(rounded - exact) < 0.03 * np.linalg.norm(exact)


def test_a_model_in_memory_is_read_with_its_adapter_and_its_weights_of_the_moment(folder_of):
    folder, corpus = folder_of("llama"), sample()[:2]
    wrapped = with_lora(loaded(folder), target_modules=["v_proj", "o_proj"])
    run = treelens.scorer("weighted_attention", wrapped, tokenizer=folder)
    before = run(corpus)
    with torch.no_grad():
        wrapped.base_model.model.layers[1].self_attn.o_proj.weight.mul_(2)
    after = run(corpus)
    assert not np.allclose(before.matrices[0], after.matrices[0])
    assert_as_defined(after, wrapped.merge_and_unload(), folder, corpus)


@pytest.mark.parametrize("family", ["xlnet", "xlm"])
def test_another_architecture_is_refused(model, family):
    with pytest.raises(treelens.TreelensError, match=r"has no value-weighted attention: that is for the BERT[^\n]*$"):
        treelens.scorer("weighted_attention", model(family))


def test_known_names_are_not_enough(folder_of):
    network = loaded(folder_of("llama"))
    network.layers[1].self_attn.o_proj.register_forward_pre_hook(lambda _, given: given[0].tanh())  # as a gate would
    with pytest.raises(treelens.TreelensError, match="has no value-weighted attention"):
        treelens.scorer("weighted_attention", network, tokenizer=folder_of("llama"))


def test_its_section_is_attention_s_without_the_diagnostic():
    section = {"models": "m", "weights": ["pretrained", "random"]}
    config = {"treebanks": {"bundled": "en"}, "attention": section, "weighted_attention": section}
    graph = Plan(load_config(config)).graph
    runs = ["pretrained", "random", "weighted", "weighted-random"]
    systems = [graph[f"systems/attention/m/{run}/en/scores.parquet"].settings.system for run in runs]
    assert [system.method for system in systems] == 2 * ["attention"] + 2 * ["weighted_attention"]
    assert [system.variant for system in systems] == 2 * ["pretrained", "random"]
    with pytest.raises(treelens.TreelensError, match="prefix_alignment"):
        load_config(config | {"weighted_attention": section | {"prefix_alignment": True}})
