"""Which of the encoder's tensors each variant trains."""

from torch import nn

from treelens.errors import TreelensError
from treelens.models.checkpoint import Checkpoint
from treelens.models.layouts import LAYOUTS, Layout

_PARTS = {
    "key": ["key"],
    "query": ["query"],
    "kq": ["key", "query"],
    "value": ["value"],
    "dense": ["attention_output", "expand", "contract"],
    "frozen": [],
}


def layout_of(checkpoint: Checkpoint) -> Layout:
    kind = checkpoint.config.get("model_type")
    if kind not in LAYOUTS or checkpoint.config.get("is_decoder") or checkpoint.config.get("auto_map"):
        raise TreelensError(
            f"model '{checkpoint.name}' cannot be fine-tuned: the components of this '{kind}' architecture cannot be "
            f"identified (the encoders {', '.join(LAYOUTS)} can)"
        )
    return LAYOUTS[kind]


def freeze(encoder: nn.Module, layout: Layout, variant: str) -> None:
    """Leave gradients on for the variant's tensors alone. The pooler never trains: the parser does not read it."""
    for name, parameter in encoder.named_parameters():
        parameter.requires_grad_(variant == "all" and not name.startswith("pooler."))
    for layer, _ in enumerate(encoder.get_submodule(layout.layer).children()):
        for part in [] if variant == "all" else _PARTS[variant]:
            encoder.get_submodule(layout.name(layer, part)).requires_grad_(True)
