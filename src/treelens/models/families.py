"""Which kind of head a model's config gives it, and so how it hides a word. Its trial checks that. Imports no torch."""

from typing import Literal

from treelens.errors import TreelensError
from treelens.models.layouts import LAYOUTS
from treelens.models.model import Model

Family = Literal["masked", "bart", "xlnet", "causal"]


def family(checkpoint: Model) -> Family:
    config = checkpoint.config
    model_type = config.get("model_type", "")
    if model_type == "xlnet":
        return "xlnet"
    if model_type == "bart" and config.get("is_encoder_decoder", True):
        return "bart"
    if config.get("is_encoder_decoder"):
        raise TreelensError(f"model '{checkpoint.name}': CPMI is not defined for this kind of '{model_type}' model")
    if config.get("is_decoder") or config.get("causal"):
        return "causal"
    if model_type in (*LAYOUTS, "xlm"):
        return "masked"
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    says_masked = any(name.endswith("ForMaskedLM") for name in config.get("architectures") or [])
    return "masked" if says_masked or model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES else "causal"
