"""Which of the encoder's tensors each variant trains."""

from torch import nn

from treelens.errors import TreelensError
from treelens.models.checkpoint import Checkpoint
from treelens.models.layouts import LAYOUTS, Layout

_TRAINED_IN_EACH_LAYER = {
    "key": ["key"],
    "query": ["query"],
    "kq": ["key", "query"],
    "value": ["value"],
    "dense": ["attention_output", "expand", "contract"],
    "frozen": [],
}


def layout_of(checkpoint: Checkpoint) -> Layout:
    """An architecture whose components are unknown is an error."""
    model_type = checkpoint.config.get("model_type")
    if model_type not in LAYOUTS or checkpoint.config.get("is_decoder") or checkpoint.config.get("auto_map"):
        raise TreelensError(
            f"model '{checkpoint.name}' cannot be fine-tuned: the components of this '{model_type}' architecture "
            f"cannot be identified (the encoders {', '.join(LAYOUTS)} can)"
        )
    return LAYOUTS[model_type]


def freeze(encoder: nn.Module, layout: Layout, variant: str) -> None:
    """Leave gradients on for the variant's tensors alone. The pooler never trains: the parser does not read it."""
    if variant == "all":
        for name, parameter in encoder.named_parameters():
            parameter.requires_grad_(not name.startswith("pooler."))
        return
    encoder.requires_grad_(False)
    for layer, _ in enumerate(encoder.get_submodule(layout.layer).children()):
        for part in _TRAINED_IN_EACH_LAYER[variant]:
            encoder.get_submodule(layout.name(layer, part)).requires_grad_(True)
