"""Which way a model hides a word. Imports no torch."""

from treelens.errors import TreelensError
from treelens.models.checkpoint import Checkpoint
from treelens.models.layouts import LAYOUTS


def family(checkpoint: Checkpoint) -> str:
    """One of `masked`, `bart`, `xlnet` and `causal`."""
    config = checkpoint.config
    kind = config.get("model_type", "")
    if kind in ("bart", "xlnet"):
        return str(kind)
    if config.get("is_encoder_decoder") or config.get("causal"):
        raise TreelensError(f"model '{checkpoint.name}': CPMI is not defined for this kind of '{kind}' model")
    if kind in (*LAYOUTS, "xlm"):
        return "causal" if config.get("is_decoder") else "masked"
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    says_masked = any(name.endswith("ForMaskedLM") for name in config.get("architectures") or [])
    return "masked" if says_masked or kind in MODEL_FOR_MASKED_LM_MAPPING_NAMES else "causal"
