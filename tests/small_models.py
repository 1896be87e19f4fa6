"""A small model of each family, with random weights, and a real tokenizer if we can."""

import json
import string

import numpy as np
import torch
import transformers as hf

SMALL_ON_HUB = "sentence-transformers/all-MiniLM-L6-v2"
MASKED = ["bert", "distilbert", "roberta", "xlm-roberta", "relu-bert", "bart", "xlm", "xlnet"]
CAUSAL = ["gpt2", "llama"]
FAMILIES = MASKED + CAUSAL

_SIZE = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
_ROBERTA = _SIZE | {"max_position_embeddings": 514, "type_vocab_size": 1, "layer_norm_eps": 1e-5}
_BART = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in [("layers", 2), ("attention_heads", 2)]}
_RECIPES = {
    "bert": ("google-bert/bert-base-multilingual-cased", hf.BertForMaskedLM, _SIZE),
    # Another activation takes BERT off our own encoder.
    "relu-bert": ("google-bert/bert-base-cased", hf.BertForMaskedLM, _SIZE | {"hidden_act": "relu"}),
    "distilbert": (
        "distilbert/distilbert-base-cased-distilled-squad",
        hf.DistilBertForMaskedLM,
        {"dim": 16, "n_layers": 2, "n_heads": 2, "hidden_dim": 24},
    ),
    "roberta": ("FacebookAI/roberta-base", hf.RobertaForMaskedLM, _ROBERTA),
    "xlm-roberta": ("FacebookAI/xlm-roberta-base", hf.XLMRobertaForMaskedLM, _ROBERTA),
    "bart": (
        "facebook/bart-large-cnn",
        hf.BartForConditionalGeneration,
        _BART | {"d_model": 16, "encoder_ffn_dim": 24, "decoder_ffn_dim": 24},
    ),
    "xlm": (None, hf.XLMWithLMHeadModel, {"emb_dim": 16, "n_layers": 2, "n_heads": 2}),
    "xlnet": (None, hf.XLNetLMHeadModel, {"d_model": 16, "n_layer": 2, "n_head": 2, "d_inner": 24}),
    "gpt2": ("openai-community/gpt2", hf.GPT2LMHeadModel, {"n_embd": 16, "n_layer": 2, "n_head": 2}),
    "llama": ("HuggingFaceTB/SmolLM2-135M-Instruct", hf.LlamaForCausalLM, _SIZE | {"num_key_value_heads": 1}),
}


def _xlm_tokenizer(folder):
    special = ["<s>", "</s>", "<pad>", "<unk>", *(f"<special{i}>" for i in range(10))]
    pieces = [*special, "th", "the</w>", *(c + end for c in string.printable[:94] for end in ("", "</w>"))]
    (folder / "vocab.json").write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
    (folder / "merges.txt").write_text("t h\nth e</w>\n")
    return hf.XLMTokenizer(str(folder / "vocab.json"), str(folder / "merges.txt"))


def _xlnet_tokenizer():
    special = ["<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>", "<eod>", "<eop>"]
    pieces = ["▁", "▁the", "▁The", "er", *string.printable[:94], *(f"▁{c}" for c in string.ascii_letters)]
    return hf.XLNetTokenizer(vocab=[(piece, 0.0) for piece in special] + [(piece, -1.0) for piece in pieces])


def _trimmed(tokenizer, folder):
    """A multilingual tokenizer with its characters and its commonest pieces alone, which loads ten times as fast."""
    tokenizer.save_pretrained(folder)
    stored = json.loads((folder / "tokenizer.json").read_bytes())
    pieces = sorted(tokenizer.vocab.items(), key=lambda item: item[1])
    special = set(tokenizer.all_special_tokens)
    kept = {piece: id_ for piece, id_ in pieces if id_ < 14_000 or len(piece.lstrip("#▁")) < 2 or piece in special}
    ids = {piece: id_ for id_, piece in enumerate(kept)}
    vocabulary = stored["model"]["vocab"]
    stored["model"]["vocab"] = ids if isinstance(vocabulary, dict) else [vocabulary[id_] for id_ in kept.values()]
    for token in stored["added_tokens"]:
        token["id"] = ids[token["content"]]
    (folder / "tokenizer.json").write_text(json.dumps(stored))
    return hf.AutoTokenizer.from_pretrained(folder)


def _build_tiny(folder):
    """The model of most studies. Its weights are drawn here, so that they do not depend on a library's version."""
    tokenizer = hf.AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    size = _SIZE | {"hidden_size": 128, "intermediate_size": 512}
    model = hf.BertForMaskedLM(hf.BertConfig(vocab_size=len(tokenizer), **size))
    generator = np.random.RandomState(0)
    for _, parameter in sorted(model.named_parameters()):
        noise = torch.from_numpy(generator.standard_normal(parameter.shape))
        # Biases and norms stay near where they start, so that it can be trained.
        parameter.data.copy_(0.08 * noise if parameter.ndim == 2 else parameter + 0.02 * noise)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def build(family, folder):
    if family == "tiny":
        _build_tiny(folder)
        return
    name, kind, size = _RECIPES[family]
    if name:
        tokenizer = hf.AutoTokenizer.from_pretrained(name)
        tokenizer = _trimmed(tokenizer, folder) if len(tokenizer) > 100_000 else tokenizer
    else:
        tokenizer = _xlm_tokenizer(folder) if family == "xlm" else _xlnet_tokenizer()
    torch.manual_seed(0)
    model = kind(kind.config_class(vocab_size=len(tokenizer), **size))
    with torch.no_grad():  # far from the usual start, where biases are zero and attention is flat
        for parameter in model.parameters():
            parameter.add_(0.3 * torch.randn_like(parameter))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def built(kind, size, tokenizer_folder, folder, loader=hf.AutoModel):
    """A random model of any architecture, with another model's tokenizer."""
    tokenizer = hf.AutoTokenizer.from_pretrained(tokenizer_folder)
    torch.manual_seed(0)
    config = hf.AutoConfig.for_model(kind, vocab_size=len(tokenizer), initializer_range=0.4, **size)
    loader.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def with_lora(network, **settings):
    """The model under a PEFT adapter that is far from doing nothing."""
    import peft

    torch.manual_seed(1)
    wrapped = peft.get_peft_model(network, peft.LoraConfig(r=2, **settings))
    with torch.no_grad():
        for parameter in wrapped.parameters():
            if parameter.requires_grad:
                parameter.add_(0.2 * torch.randn_like(parameter))
    return wrapped


def with_head(family, folder, **settings):
    loader = hf.AutoModelForCausalLM if family in [*CAUSAL, "xlnet"] else hf.AutoModelForMaskedLM
    return loader.from_pretrained(folder, **settings)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | changes))
