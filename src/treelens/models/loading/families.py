"""What a config says of its model's family: the kind of head, and for BERT's kin, where each weight lies.

The model's trial checks both. Imports no torch.
"""

from dataclasses import dataclass, replace
from typing import Literal

from treelens.errors import TreelensError
from treelens.models.loading.model import Model


@dataclass(frozen=True)
class HeadNames:
    """The layers of the masked-word head. `shared_bias` is a second name for the bias of `output`."""

    dense: str
    norm: str
    output: str
    shared_bias: str


@dataclass(frozen=True)
class ConfigKeys:
    layers: str
    attention_heads: str
    width: str
    inner_width: str
    activation: str


@dataclass(frozen=True)
class Layout:
    """`prefix` begins the body's names in a model with a head. `parts` are relative to a numbered `layer`."""

    prefix: str
    layer: str
    parts: dict[str, str]
    head: HeadNames
    keys: ConfigKeys
    positions_follow_padding: bool = False

    def name(self, layer: int, part: str) -> str:
        return f"{self.layer}.{layer}.{self.parts[part]}"


_BERT = Layout(
    "bert",
    "encoder.layer",
    {
        "query": "attention.self.query",
        "key": "attention.self.key",
        "value": "attention.self.value",
        "attention_output": "attention.output.dense",
        "attention_norm": "attention.output.LayerNorm",
        "expand": "intermediate.dense",
        "contract": "output.dense",
        "output_norm": "output.LayerNorm",
    },
    HeadNames(
        "cls.predictions.transform.dense",
        "cls.predictions.transform.LayerNorm",
        "cls.predictions.decoder",
        "cls.predictions.bias",
    ),
    ConfigKeys("num_hidden_layers", "num_attention_heads", "hidden_size", "intermediate_size", "hidden_act"),
)
_DISTILBERT = Layout(
    "distilbert",
    "transformer.layer",
    {
        "query": "attention.q_lin",
        "key": "attention.k_lin",
        "value": "attention.v_lin",
        "attention_output": "attention.out_lin",
        "attention_norm": "sa_layer_norm",
        "expand": "ffn.lin1",
        "contract": "ffn.lin2",
        "output_norm": "output_layer_norm",
    },
    HeadNames("vocab_transform", "vocab_layer_norm", "vocab_projector", "vocab_projector.bias"),
    ConfigKeys("n_layers", "n_heads", "dim", "hidden_dim", "activation"),
)
_ROBERTA = replace(
    _BERT,
    prefix="roberta",
    head=HeadNames("lm_head.dense", "lm_head.layer_norm", "lm_head.decoder", "lm_head.bias"),
    positions_follow_padding=True,
)
LAYOUTS = {"bert": _BERT, "distilbert": _DISTILBERT, "roberta": _ROBERTA, "xlm-roberta": _ROBERTA}


Family = Literal["masked", "bart", "xlnet", "causal"]


def family(checkpoint: Model) -> Family:
    config = checkpoint.config
    model_type = config.get("model_type", "")
    if model_type == "xlnet":
        return "xlnet"
    if model_type == "bart" and config.get("is_encoder_decoder", True):
        return "bart"
    if config.get("is_encoder_decoder"):
        raise TreelensError(
            f"model '{checkpoint.name}': this kind of '{model_type}' model cannot predict a hidden word"
        )
    if config.get("is_decoder") or config.get("causal"):
        return "causal"
    if model_type in (*LAYOUTS, "xlm"):
        return "masked"
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    says_masked = any(name.endswith("ForMaskedLM") for name in config.get("architectures") or [])
    return "masked" if says_masked or model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES else "causal"
