"""Builds a method's scorer, and runs it with the checks that every scorer gets."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from treelens.core.registry import resolve
from treelens.core.system import HELD_OUT, MANY_UNKNOWN, TRAINED_ON
from treelens.corpus.marks import parallel_marks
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
        allow_overlap=settings.allow_overlap or system.data_mode not in (None, HELD_OUT),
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


def _watched(
    scorer: Scorer, results: Iterable[Scored], expected: list[Scored], label: str, in_study: bool
) -> Iterator[Scored]:
    """Pass results on, showing progress and saying what was left out or not understood."""
    words = unknown_words = unsuited = 0
    remaining = iter(results)
    with progress(label, len(expected)) as bar:
        for sentence in expected:
            result = next(remaining, None)
            if result is None:
                raise TreelensError(f"{label}: the scorer gave nothing for sentence {sentence.sent_id}")
            _check(result, sentence, scorer, label)
            unsuited += result.wrong_model
            if not in_study and unsuited > max(1, len(expected) / 2):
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


_REPEATED_BY_CHANCE = 0.05
"""Any treebank repeats some short sentences. Above this share of its words, it is taken to be a selection set."""


def _refuse_much_overlap(scorer: Scorer, seen: Sequence[Sentence], wanted: Sequence[Scored], label: str) -> None:
    is_much = sum(len(each.words) for each in seen) > _REPEATED_BY_CHANCE * sum(each.words for each in wanted)
    if scorer.has_selection_set and (any(map(parallel_marks, seen)) or is_much):
        raise TreelensError(
            f"{label}: {len(seen)} sentences, from {seen[0].sent_id} to {seen[-1].sent_id}, are in its selection set, "
            f"or translate sentences that are. Evaluate only others (--after {seen[-1].position}), or accept a figure "
            "labelled 'overlap' (--allow-overlap)"
        )
    if len(seen) > max(1, len(wanted) / 2):
        raise TreelensError(f"{label}: most sentences cannot be scored, as {TRAINED_ON}; evaluate others")


def _learnt_from(
    scorer: Scorer, sentences: Sentences, outline: Sequence[Scored], label: str, in_study: bool
) -> set[int]:
    """The positions in the `outline` of the wanted sentences that the scorer learnt from."""
    if scorer.setup.allow_overlap or not scorer.learnt_from:
        return set()
    wanted = {sentence.position for sentence in outline}
    seen = [sentence for sentence in sentences() if sentence.position in wanted and sentence in scorer.learnt_from]
    if not in_study:
        _refuse_much_overlap(scorer, seen, outline, label)
    if seen:
        log.warning("warning: %s: leaving out %d sentences that it learnt from", label, len(seen))
    return {sentence.position for sentence in seen}


def run_scorer(
    scorer: Scorer,
    sentences: Sentences,
    wanted: Set[int],
    label: str,
    max_words: int | None,
    announce_cost: bool = True,
    in_study: bool = False,
) -> Iterator[Scored]:
    """One result for each wanted sentence, in order.

    Those that the scorer learnt from, and those over `max_words`, are listed as skipped and never scored. A model that
    does not suit most of the sentences is refused, unless it is `in_study`: that goes on, and its report counts them.
    """
    outline = [scored(sentence) for sentence in sentences() if sentence.position in wanted]
    reasons = dict.fromkeys(_learnt_from(scorer, sentences, outline, label, in_study), TRAINED_ON)
    for sentence in outline:
        if max_words and sentence.words > max_words and sentence.position not in reasons:
            reasons[sentence.position] = over_the_limit(sentence.words, max_words)
            log.warning("warning: %s: skipping sentence %s: %s", label, sentence.sent_id, reasons[sentence.position])
    wanted = wanted - reasons.keys()
    if announce_cost and (costs := scorer.costs(sentences(), wanted)):
        log.info("%s: %s", label, describe(costs))
    expected = [sentence for sentence in outline if sentence.position in wanted]
    results = _watched(scorer, scorer.score(sentences(), wanted), expected, label, in_study)
    for sentence in outline:
        sentence.skipped = reasons.get(sentence.position)
        yield sentence if sentence.skipped else next(results)
    yield from results  # nothing, but it ends their checks
