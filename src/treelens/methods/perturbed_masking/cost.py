"""Which models perturbed masking suits, and what it will cost. Imports no torch, so that both are known early."""

from collections.abc import Container, Iterable

from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError
from treelens.models.loading.families import family
from treelens.models.loading.model import Model
from treelens.models.text.alignment import Aligner
from treelens.scoring.cost import flops_per_piece
from treelens.scoring.scorer import ScorerSetup


def _is_masked(model: Model) -> bool:
    """Whether it is a masked language model. An encoder-decoder model counts, by its encoder."""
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


def sentence_costs(
    setup: ScorerSetup, sentences: Iterable[Sentence], wanted: Container[int], aligner: Aligner | None = None
) -> dict[int, float]:
    """Floating-point operations by position: a pass for each word, and for each pair. It reads no context."""
    model = setup.model
    aligner = aligner or Aligner(model, setup.input_format, hides_words=True)
    mask_id(model, aligner)  # an unsuitable model is refused here once, and not by every shard
    per_piece = flops_per_piece(model, with_decoder=False)
    costs = {}
    for sentence in sentences:
        if sentence.position in wanted:
            aligned, words = aligner.align(sentence), len(sentence.words)
            passes = 0 if aligner.too_long(aligned) else words * (words + 1) // 2
            costs[sentence.position] = passes * len(aligned.ids) * per_piece
    return costs
