"""The masking engine: which passes a sentence's CPMI needs, each once, and how their results add up."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from treelens.models.alignment import Aligned
from treelens.models.backend import Backend, halving
from treelens.models.batching import under_budget
from treelens.models.predictors import Predictor

Spans = tuple[tuple[int, int], ...]
Target = tuple[int, int, int]
"""(the piece's place, its word i, the other hidden word j), where j is i if no other word is hidden."""
Result = tuple[NDArray[np.float32], float]
"""The (words, words) matrix of [target, hidden word], and the pseudo-log-likelihood (Hoover et al. 2021)."""


def plan_passes(aligned: Aligned, causal: bool) -> list[tuple[Spans, list[Target]]]:
    """Each distinct set of hidden pieces, with all the targets that it serves."""
    spans = list(zip(aligned.bounds, aligned.bounds[1:], strict=False))
    passes: dict[Spans, list[Target]] = defaultdict(list)
    for i, (start, end) in enumerate(spans):
        visible_words = i + 1 if causal else len(spans)
        for j in range(visible_words):
            other = [spans[j]] if j != i else []
            for place in range(start, end):
                # A left-to-right model cannot see the target anyway, so one pass serves every later word.
                hidden = other if causal else sorted([(place, end), *other])
                passes[tuple(hidden)].append((place, i, j))
    return list(passes.items())


def _run_passes(
    read: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor], aligned: Aligned, causal: bool, backend: Backend
) -> tuple[Tensor, NDArray[np.int64]]:
    """What `read` gives for each target, and those targets as a (3, targets) array.

    Batches never span sentences, so a sentence's result does not depend on which others are scored.
    """
    ids = backend.tensor(aligned.ids)
    plan = plan_passes(aligned, causal)

    def run(batch: Sequence[tuple[Spans, list[Target]]]) -> list[Tensor]:
        hidden = np.zeros((len(batch), len(ids)), bool)
        for row, (spans, _) in enumerate(batch):
            for start, end in spans:
                hidden[row, start:end] = True
        wanted = [(row, place) for row, (_, targets) in enumerate(batch) for place, _, _ in targets]
        passes, places = backend.tensor(wanted).T.contiguous()
        return [read(ids, backend.tensor(hidden), passes, places)]

    # A target counts for several pieces, since its logits span the vocabulary.
    batches = under_budget(plan, lambda step: max(len(ids), 4 * len(step[1])), backend.token_budget)
    rows = torch.cat([part for batch in batches for part in halving(run, batch)])
    return rows, np.array([target for _, targets in plan for target in targets]).T


def _ratios(log_p: NDArray[np.float64], causal: bool) -> Result:
    """`log_p[i, j]` is word i's log probability with word j hidden too, so the diagonal has no other word hidden."""
    matrix = np.diag(log_p)[:, None] - log_p
    return (np.tril(matrix) if causal else matrix).astype(np.float32), float(np.trace(log_p))


@torch.inference_mode()
def cpmi(predictor: Predictor, aligned: Aligned, causal: bool, backend: Backend) -> Result:
    """A word's probability is the product over its pieces."""
    rows, (places, words, others) = _run_passes(predictor.read, aligned, causal, backend)
    true_ids = backend.tensor(np.array(aligned.ids)[places])
    size = len(aligned.bounds) - 1
    log_p = np.zeros((size, size))
    np.add.at(log_p, (words, others), predictor.log_probabilities(rows, true_ids).cpu().numpy())
    return _ratios(log_p, causal)


@torch.inference_mode()
def tag_cpmi(
    predictor: Predictor, probe: Callable[[Tensor], Tensor], tags: Sequence[int], aligned: Aligned, backend: Backend
) -> Result:
    """From the same passes. `probe` gives the tags' log probabilities, and a word's is the mean over its pieces."""

    def read_tags(ids: Tensor, hidden: Tensor, passes: Tensor, places: Tensor) -> Tensor:
        return probe(predictor.states(ids, hidden, passes, places))

    rows, (_, words, others) = _run_passes(read_tags, aligned, causal=False, backend=backend)
    true_tag_log_p = rows.cpu().numpy()[np.arange(len(words)), np.array(tags)[words]]
    log_p = np.full((len(tags), len(tags)), -np.inf)
    np.logaddexp.at(log_p, (words, others), true_tag_log_p)
    pieces_by_word = np.diff(aligned.bounds)
    return _ratios(log_p - np.log(pieces_by_word)[:, None], causal=False)
