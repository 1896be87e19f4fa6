"""What CPMI will cost, known from the tokenizer alone. Imports no torch."""

from collections.abc import Container, Iterable

from treelens.corpus.sentence import Sentence
from treelens.models.alignment import Aligned, Aligner
from treelens.models.context import in_context
from treelens.models.families import family
from treelens.models.model import Model
from treelens.models.shared_prefix import can_share, plan_rows

_DEPTH_KEYS = ("num_hidden_layers", "n_layers", "n_layer", "encoder_layers")
_WIDTH_KEYS = ("hidden_size", "dim", "d_model", "n_embd", "emb_dim")


def count_passes(aligned: Aligned, causal: bool) -> int:
    """Each piece with each word, less the pairs of first pieces, where one pass serves both directions."""
    words, pieces = len(aligned.bounds) - 1, aligned.bounds[-1] - aligned.bounds[0]
    return words if causal else pieces * words - words * (words - 1) // 2


def _pieces_computed(model: Model, aligned: Aligned, causal: bool) -> int:
    if causal and can_share(model.config, aligned):
        return sum(row.length for row in plan_rows(aligned))
    return count_passes(aligned, causal) * len(aligned.ids)


def _first_of(model: Model, keys: tuple[str, ...]) -> int:
    return int(next((model.config[key] for key in keys if key in model.config), 0))


def sentence_costs(
    model: Model,
    sentences: Iterable[Sentence],
    wanted: Container[int],
    context_words: int,
    aligner: Aligner | None = None,
) -> dict[int, float]:
    """Floating-point operations by position, taking a layer to have 12 · width² weights."""
    causal = family(model) == "causal"
    aligner = aligner or Aligner(model, start_token=causal)
    depth = _first_of(model, _DEPTH_KEYS) + _first_of(model, ("decoder_layers",))
    per_piece = 24.0 * max(1, depth * _first_of(model, _WIDTH_KEYS) ** 2)
    costs = {}
    for sentence, aligned in in_context(sentences, wanted, aligner, context_words):
        pieces = 0 if aligner.too_long(aligned) else _pieces_computed(model, aligned, causal)
        costs[sentence.position] = pieces * per_piece
    return costs
