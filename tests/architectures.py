"""A small random model of any text architecture of transformers, made by shrinking its default config."""

import inspect
import warnings
from contextlib import suppress

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers.models.auto import modeling_auto as auto

VOCABULARY = 264
DEPTH = 4
_HEADS = {
    "AutoModelForMaskedLM": auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES,
    "AutoModelForCausalLM": auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    "AutoModelForImageTextToText": auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
    "AutoModelForSeq2SeqLM": auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
}
KINDS = sorted({kind for kinds in _HEADS.values() for kind in kinds})
"""Every architecture that has a language-model head."""

_SIZES = {
    DEPTH: """num_hidden_layers n_layer n_layers num_layers num_blocks encoder_layers decoder_layers num_decoder_layers
    num_encoder_layers num_experts num_local_experts n_routed_experts moe_num_experts zero_expert_num""",
    32: """hidden_size d_model n_embd n_embed dim emb_dim embedding_size embed_dim word_embed_proj_dim
    pooler_hidden_size input_embedding_size output_embedding_size out_hidden_size lru_width attention_hidden_size
    true_hidden_size intra_bottleneck_size embedding_dim d_embed d_latents cross_attention_hidden_size text_hidden_size
    codebook_dim adapter_in_dim audio_hidden_size""",
    48: """intermediate_size ffn_dim d_ff d_inner n_inner hidden_dim encoder_ffn_dim decoder_ffn_dim ffn_hidden_size dff
    intermediate_size_mlp dense_intermediate_size shared_intermediate_size mlp_dim feed_forward_size""",
    16: """moe_intermediate_size shared_expert_intermediate_size expert_ffn_hidden_size q_lora_rank kv_lora_rank
    head_dim moe_shared_expert_intermediate_size d_kv d_head attention_head_dim v_head_dim global_head_dim
    index_head_dim kv_channels o_lora_rank mamba_chunk_size chunk_size swa_head_dim entity_vocab_size
    entity_emb_size""",
    8: """qk_rope_head_dim qk_nope_head_dim rotary_dim linear_key_head_dim linear_value_head_dim mamba_d_state
    ssm_state_size state_size hidden_size_per_layer_input mamba_head_dim linear_head_dim mamba_n_heads mamba_num_heads
    laurel_rank""",
    2: """num_attention_heads n_head n_heads num_heads encoder_attention_heads decoder_attention_heads
    num_key_value_heads num_experts_per_tok moe_k moe_topk top_k_experts linear_num_key_heads linear_num_value_heads
    index_n_heads depth o_groups num_kv_heads linear_num_heads swa_num_attention_heads swa_num_key_value_heads""",
    1: "n_group topk_group n_groups mamba_n_groups first_k_dense_replace pad_token_id decoder_start_token_id",
    0: "bos_token_id eos_token_id num_kv_shared_layers",
    64: "mamba_d_ssm",
    VOCABULARY: """vocab_size vocab_size_per_layer_input decoder_vocab_size unpadded_vocab_size src_vocab_size
    tgt_vocab_size""",
}
_SMALL = {key: size for size, keys in _SIZES.items() for key in keys.split()}
_NEVER_NONE = (
    "pad_token_id num_key_value_heads vocab_size num_experts n_routed_experts num_experts_per_tok top_k_experts "
    "head_dim moe_intermediate_size"
).split()
_DERIVED = ("mamba_d_head", "qk_head_dim")
_BOTH_KINDS_OF_LAYER = ["linear_attention", "full_attention"] * 2
_OWN = {
    "lfm2": {"layer_types": ["conv", "full_attention"] * 2, "block_auto_adjust_ff_dim": False},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "granitemoehybrid": {"layer_types": _BOTH_KINDS_OF_LAYER},
    "bamba": {"attn_layer_indices": [1, 3]},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "falcon_h1": {"embedding_multiplier": 5.0},
    "mamba2": {"num_heads": 4},
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "codegen": {"n_head": 4},
    "xmod": {"default_language": "en_XX"},
    "mobilebert": {"normalization_type": "layer_norm"},
    "squeezebert": {"q_groups": 2, "k_groups": 2, "v_groups": 2},
    "dots1": {"n_shared_experts": 1},
    "zaya": {"num_experts_per_tok": 1},
    "dbrx": {
        "attn_config": {"rope_theta": 1e4, "kv_n_heads": 1, "clip_qkv": 8.0},
        "ffn_config": {"hidden_size": 32, "ffn_hidden_size": 48, "moe_num_experts": 4},
    },
    "longcat_flash": {"head_dim": 8, "num_layers": 2},
    "mimo_v2_flash": {"num_key_value_heads": 1},
    "mllama_text_model": {"cross_attention_layers": [1]},
    "mllama_vision_model": {"num_global_layers": 1, "intermediate_layers_indices": [0], "attention_heads": 2},
    "chameleon": {"vocabulary_map": {"<image>": 263}},
    "reformer": {"axial_pos_embds": False, "attn_layers": ["local"] * DEPTH},
    "xlstm": {"hidden_size": 128, "embedding_dim": 128},
    "esm": {"mask_token_id": 2},
}
"""What the general rules would get wrong, or would leave untested."""


def save_tokenizer(folder):
    """Of bytes, with a few merges and special tokens."""
    special = ["<|endoftext|>", "<pad>", "<mask>"]
    merges = [("Ġ", "a"), ("T", "h"), ("Th", "e"), ("Ġ", "h"), ("u", "m")]
    pieces = [*special, *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE({piece: id_ for id_, piece in enumerate(pieces)}, merges))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    names = dict(zip(["eos_token", "pad_token", "mask_token"], special, strict=True))
    hf.TokenizersBackend(tokenizer_object=tokenizer, **names).save_pretrained(folder)


def _few_layers(values):
    """Of a list with a value for each layer: the first `DEPTH`, with every kind of layer among them."""
    missing = [value for index, value in enumerate(values) if value not in values[: max(index, DEPTH)]]
    return (values[: DEPTH - len(missing)] + missing) if len(missing) < DEPTH else values[:DEPTH]


def _shrunk(config, with_lists):
    """The arguments for a small config of its kind."""
    given, depth = config.to_dict(), getattr(config, "num_hidden_layers", None)
    accepted = inspect.signature(type(config).__init__).parameters
    small = {}
    for key, value in given.items():
        inner = getattr(config, key, None) if isinstance(value, dict) else None
        if isinstance(inner, hf.PreTrainedConfig):
            small[key] = _shrunk(inner, with_lists) | {"model_type": inner.model_type}
        elif key not in accepted or key in _DERIVED:
            continue
        elif key in _SMALL and not isinstance(value, bool | list | tuple | dict):
            if value is not None or key in _NEVER_NONE:
                small[key] = _SMALL[key]
        elif isinstance(value, list | tuple) and len(value) == depth and key != "architectures":
            if with_lists:
                small[key] = [_SMALL[key]] * DEPTH if key in _SMALL else _few_layers(list(value))
        elif key == "rope_parameters" and "mrope_section" in (value or {}):
            small[key] = value | {"mrope_section": [2, 3, 3], "partial_rotary_factor": 1.0}
    if "_vl" in config.model_type or config.model_type.startswith(
        ("qwen2_5_omni", "glm4v", "glm_ocr", "qwen3_5", "paddleocr")
    ):
        rope = given.get("rope_parameters")
        if rope and "vision" not in config.model_type and "rope_type" in rope:
            small["rope_parameters"] = rope | {"mrope_section": [3, 3, 2], "partial_rotary_factor": 1.0}
    return small | _OWN.get(config.model_type, {})


def loader_of(config):
    names = [name for name, kinds in _HEADS.items() if config.model_type in kinds]
    if config.is_encoder_decoder and "AutoModelForSeq2SeqLM" in names:
        return hf.AutoModelForSeq2SeqLM
    return getattr(hf, names[0])


def _model(kind, with_lists, changes):
    settings = _shrunk(hf.AutoConfig.for_model(kind), with_lists) | changes
    config = hf.AutoConfig.for_model(kind, **settings)
    with torch.device("meta"):
        if loader_of(config).from_config(config).num_parameters() > 30e6:
            raise ValueError("it is still large")
    torch.manual_seed(0)
    network = loader_of(config).from_config(config, dtype=torch.float32).eval()
    with torch.no_grad():  # far from the usual start, where biases are zero and attention is flat
        for parameter in network.parameters():
            if parameter.is_floating_point():
                parameter.add_(0.15 * torch.randn_like(parameter))
    return network


def text_part(network):
    """What reads the ids: the whole model, or its encoder."""
    return network.get_encoder() if network.config.is_encoder_decoder else network


def build(kind, folder, **changes):
    """Save a small model, and return it as transformers loads it again. It fails if that cannot read a text."""

    def attempt(with_lists):
        _model(kind, with_lists, changes).save_pretrained(folder)
        config = hf.AutoConfig.from_pretrained(folder)
        network = loader_of(config).from_pretrained(folder, attn_implementation="eager", dtype=torch.float32)
        with torch.no_grad():
            assert text_part(network)(input_ids=torch.tensor([[50, 60, 70, 80, 90, 100, 110]]))[0].isfinite().all()
        return network

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with suppress(Exception):
            return attempt(with_lists=True)
        return attempt(with_lists=False)
