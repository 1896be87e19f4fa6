"""Runs a scorer over the chosen sentences, and stores its matrices."""

import json
from collections.abc import Iterable, Iterator

import numpy as np

from treelens.errors import TreelensError, log
from treelens.results.selection import chosen
from treelens.results.treebank import TreebankFile
from treelens.runtime import progress
from treelens.scorers.base import TRAINED_ON, UNSEEN_TAG, Options, load_scorer
from treelens.stages.file import pinned_file
from treelens.stages.model import pinned
from treelens.stages.task import Task
from treelens.store.scores import Scored, write_scores

_MANY_UNKNOWN = 0.2


def watched(results: Iterable[Scored], label: str, count: int) -> Iterator[Scored]:
    """Pass results on, showing progress and saying what was left out or not understood."""
    words = unknown = unfit = 0
    with progress(label, count) as bar:
        for scored in results:
            if scored.skipped:
                log.warning("warning: %s: skipping sentence %s: %s", label, scored.sent_id, scored.skipped)
            elif scored.matrices is None or not np.isfinite(scored.matrices).all():
                raise TreelensError(f"{label}: sentence {scored.sent_id} got scores that are not finite")
            # A skipped sentence is left out for every system, so a model that is the wrong one must not pass.
            unfit += (scored.skipped or "").startswith((TRAINED_ON, UNSEEN_TAG))
            if unfit > max(1, count / 2):
                raise TreelensError(f"{label}: most sentences cannot be scored, as {scored.skipped}; evaluate others")
            words, unknown = words + scored.words, unknown + (scored.unknown_words or 0)
            bar.update()
            yield scored
    if unknown > _MANY_UNKNOWN * words:
        share = f"{unknown / words:.0%}"
        log.warning("warning: %s: %s of the words are unknown to the model, so the result means little", label, share)


def run(task: Task) -> None:
    settings, system = task.settings, task.settings["system"]
    treebank = TreebankFile(task.inputs["treebank"])
    if "shard" in settings:
        wanted = set(json.loads(task.inputs["shards"].read_text())["positions"][settings["shard"] - 1])
    else:
        _, wanted = chosen(treebank, settings["selection"])
    given = {name: system[name] for name in ("variant", "precision", "context_words", "seed") if system[name]}
    given |= {name: settings[name] for name in ("device", "protocol", "allow_overlap") if name in settings}
    given |= {name: pinned_file(task, name) for name in ("file", "weights", "stored") if name in task.inputs}
    scorer = load_scorer(settings["method"], Options(pinned(task) if "model" in task.inputs else None, **given))
    task.recorder.facts |= scorer.facts
    label = f"{system['method']} on {system['language']}"
    results = watched(scorer.score(treebank.sentences(), wanted), label, len(wanted))
    header = {"system": scorer.named_in(system), "selection": settings["selection"], "causal": scorer.causal}
    write_scores(task.outputs["scores"], results, scorer.channels, header, task.recorder)
