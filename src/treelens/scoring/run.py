"""Builds a method's scorer, and runs it with the checks that every scorer gets."""

from collections.abc import Callable, Iterable, Iterator, Set
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from treelens.core.registry import resolve
from treelens.core.system import MANY_UNKNOWN
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError, log
from treelens.plan.method import Method
from treelens.plan.parameters import parameters_in
from treelens.plan.settings import ScoreSettings
from treelens.runtime import progress
from treelens.scoring.cost import describe
from treelens.scoring.scorer import Scorer, ScorerSetup, SentenceScorer, scored
from treelens.store.scores import Scored

Sentences = Callable[[], Iterable[Sentence]]
"""Gives a treebank's sentences anew each time, so that they need not all be in memory."""


class FunctionScorer(SentenceScorer):
    """A plain function from a sentence to its matrices."""

    def __init__(self, function: Callable[[Sentence], ArrayLike], setup: ScorerSetup) -> None:
        super().__init__(setup)
        self._function = function

    def matrices(self, sentence: Sentence) -> ArrayLike:
        return self._function(sentence)


def setup_for(method: Method, settings: ScoreSettings, device: str, **model_and_files: Any) -> ScorerSetup:
    """`model_and_files` are any of the `transformer`, `file`, `weights` and `stored` of a `ScorerSetup`."""
    system = settings.system
    return ScorerSetup(
        **model_and_files,
        random_weights=system.has_random_weights,
        device=device,
        precision=system.precision or ScorerSetup.precision,
        protocol=settings.protocol or ScorerSetup.protocol,
        seed=system.seed or 0,
        allow_overlap=settings.allow_overlap,
        parameters=parameters_in(settings, method),
        input_format=settings.input_format or ScorerSetup.input_format,
    )


def build_scorer(method: Method, setup: ScorerSetup) -> Scorer:
    code = resolve(method.scorer)
    if isinstance(code, type) and issubclass(code, Scorer):
        return code(setup)
    return FunctionScorer(code, setup)


def over_the_limit(words: int, limit: int) -> str:
    return f"{words} words, over the method's limit of {limit}, which `limits` or --max-words raises"


def _check(result: Scored, sentence: Scored, scorer: Scorer, label: str) -> None:
    if result.position != sentence.position:
        raise TreelensError(f"{label}: the scorer gave sentence {result.sent_id} in place of {sentence.sent_id}")
    if result.skipped:
        log.warning("warning: %s: skipping sentence %s: %s", label, result.sent_id, result.skipped)
        return
    expected = (len(scorer.channels), sentence.words, sentence.words)
    if result.matrices is None or result.matrices.shape != expected:
        raise TreelensError(f"{label}: sentence {result.sent_id} got no matrices of shape {expected}")
    if not np.isfinite(result.matrices).all():
        raise TreelensError(f"{label}: sentence {result.sent_id} got scores that are not finite")


def _watched(scorer: Scorer, results: Iterable[Scored], expected: list[Scored], label: str) -> Iterator[Scored]:
    """Pass results on, showing progress and saying what was left out or not understood."""
    words = unknown_words = unsuited = 0
    remaining = iter(results)
    with progress(label, len(expected)) as bar:
        for sentence in expected:
            result = next(remaining, None)
            if result is None:
                raise TreelensError(f"{label}: the scorer gave nothing for sentence {sentence.sent_id}")
            _check(result, sentence, scorer, label)
            # A skipped sentence is left out for every system, so a model that is the wrong one must not pass.
            unsuited += result.wrong_model
            if unsuited > max(1, len(expected) / 2):
                raise TreelensError(f"{label}: most sentences cannot be scored, as {result.skipped}; evaluate others")
            words += result.words
            unknown_words += result.unknown_words or 0
            bar.update()
            yield result
    if next(remaining, None):
        raise TreelensError(f"{label}: the scorer gave more results than there are sentences")
    if unknown_words > MANY_UNKNOWN * words:
        share = f"{unknown_words / words:.0%}"
        log.warning("warning: %s: %s of the words are unknown to the model, so the result means little", label, share)


def run_scorer(
    scorer: Scorer,
    sentences: Sentences,
    wanted: Set[int],
    label: str,
    max_words: int | None,
    announce_cost: bool = True,
) -> Iterator[Scored]:
    """One result for each wanted sentence, in order. Those over `max_words` are listed at once, and never scored."""
    outline = [scored(sentence) for sentence in sentences() if sentence.position in wanted]
    too_long = {}
    for sentence in outline:
        if max_words and sentence.words > max_words:
            too_long[sentence.position] = over_the_limit(sentence.words, max_words)
            log.warning("warning: %s: skipping sentence %s: %s", label, sentence.sent_id, too_long[sentence.position])
    wanted = wanted - too_long.keys()
    if announce_cost and (costs := scorer.costs(sentences(), wanted)):
        log.info("%s: %s", label, describe(costs))
    expected = [sentence for sentence in outline if sentence.position in wanted]
    results = _watched(scorer, scorer.score(sentences(), wanted), expected, label)
    for sentence in outline:
        sentence.skipped = too_long.get(sentence.position)
        yield sentence if sentence.skipped else next(results)
    yield from results  # nothing, but it ends their checks
