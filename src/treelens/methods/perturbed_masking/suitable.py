"""Which models it is defined for. Imports no torch, so that the others are refused before any is loaded."""

from treelens.errors import TreelensError
from treelens.models.alignment import Aligner
from treelens.models.families import family
from treelens.models.model import Model


def _is_masked(model: Model) -> bool:
    """Of an encoder-decoder model, the encoder is read."""
    config = model.config
    if config.get("is_encoder_decoder"):
        return True
    return not (config.get("is_decoder") or config.get("causal")) and family(model) in ("masked", "bart")


def mask_id(model: Model, aligner: Aligner) -> int:
    """The id of the piece that hides a word."""
    if aligner.mask is None:
        problem = "has no mask token"
    elif not _is_masked(model):
        problem = "is not one, though its tokenizer has a mask token"
    else:
        return aligner.mask
    raise TreelensError(f"perturbed masking needs a masked language model, and '{model.name}' {problem}")
