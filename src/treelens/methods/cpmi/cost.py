"""What CPMI will cost, known from the tokenizer alone, and shards of even cost. Imports no torch."""

from collections.abc import Container, Iterable, Mapping

from treelens.corpus.sentence import Sentence
from treelens.models.alignment import Aligned, Aligner
from treelens.models.checkpoint import Checkpoint
from treelens.models.context import in_context
from treelens.models.families import family

_LAPTOP_FLOPS = 150e9
_DEPTH_KEYS = ("num_hidden_layers", "n_layers", "n_layer", "encoder_layers")
_WIDTH_KEYS = ("hidden_size", "dim", "d_model", "n_embd", "emb_dim")


def count_passes(aligned: Aligned, causal: bool) -> int:
    """Each piece with each word, less the pairs of first pieces, where one pass serves both directions."""
    words, pieces = len(aligned.bounds) - 1, aligned.bounds[-1] - aligned.bounds[0]
    return words if causal else pieces * words - words * (words - 1) // 2


def sentence_costs(
    checkpoint: Checkpoint, sentences: Iterable[Sentence], wanted: Container[int], context_words: int
) -> dict[int, float]:
    """Floating-point operations by position, taking a layer to have 12 · width² weights."""
    config, causal = checkpoint.config, family(checkpoint) == "causal"
    depth, width = (next((config[key] for key in keys if key in config), 0) for keys in (_DEPTH_KEYS, _WIDTH_KEYS))
    per_piece = 24.0 * max(1, (depth + config.get("decoder_layers", 0)) * width**2)
    aligner = Aligner(checkpoint, start_token=causal)
    return {
        sentence.position: 0 if aligner.too_long(a) else count_passes(a, causal) * len(a.ids) * per_piece
        for sentence, a in in_context(sentences, wanted, aligner, context_words)
    }


def describe(costs: Mapping[int, float]) -> str:
    total = sum(costs.values())
    return (
        f"{len(costs)} sentences will take about {total / 1e12:,.{1 if total >= 1e12 else 4}f} TFLOP: "
        f"{total / _LAPTOP_FLOPS / 60:,.1f} minutes on a CPU that sustains {_LAPTOP_FLOPS / 1e9:.0f} GFLOP/s"
    )


def balance(costs: Mapping[int, float], count: int) -> list[list[int]]:
    """Give each sentence, dearest first, to the shard with the least work."""
    shards: list[list[int]] = [[] for _ in range(count)]
    loads = [0.0] * count
    for position in sorted(costs, key=lambda position: -costs[position]):
        lightest = loads.index(min(loads))
        shards[lightest].append(position)
        loads[lightest] += costs[position]
    return [sorted(shard) for shard in shards]
