"""Where the BERT families keep each component's weights."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Layout:
    """`parts` are relative to `layer`. `head` is the masked-word head's dense layer, its norm and its output."""

    prefix: str
    layer: str
    parts: dict[str, str]
    head: tuple[str, str, str]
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
    ("cls.predictions.transform.dense", "cls.predictions.transform.LayerNorm", "cls.predictions.decoder"),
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
    ("vocab_transform", "vocab_layer_norm", "vocab_projector"),
)
_ROBERTA = replace(
    _BERT,
    prefix="roberta",
    head=("lm_head.dense", "lm_head.layer_norm", "lm_head.decoder"),
    positions_follow_padding=True,
)
LAYOUTS = {"bert": _BERT, "distilbert": _DISTILBERT, "roberta": _ROBERTA, "xlm-roberta": _ROBERTA}
