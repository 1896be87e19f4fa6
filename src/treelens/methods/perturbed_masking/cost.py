"""What perturbed masking will cost, known from the tokenizer alone. Imports no torch."""

from collections.abc import Container, Iterable

from treelens.corpus.sentence import Sentence
from treelens.methods.perturbed_masking.suitable import mask_id
from treelens.models.alignment import Aligner
from treelens.scoring.cost import flops_per_piece
from treelens.scoring.scorer import ScorerSetup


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
