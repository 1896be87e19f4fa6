"""Runs a scorer over the chosen sentences, and stores its matrices."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from treelens.corpus.sampling import choose_positions
from treelens.errors import TreelensError, log, suggestion
from treelens.runtime import progress
from treelens.scorers.base import Options, load_scorer
from treelens.stages.model import pinned
from treelens.stages.treebank_file import TreebankFile
from treelens.store.scores import Scored, write_scores
from treelens.workflow.job import Task

_MANY_UNKNOWN = 0.2


def wanted_positions(treebank: TreebankFile, selection: Mapping[str, Any]) -> set[int]:
    """`selection` is either `sent_ids`, or the arguments of `choose_positions`."""
    if "sent_ids" not in selection:
        return choose_positions(treebank.size, **selection)
    ids = {row["position"]: row["sent_id"] for row in treebank.rows(["position", "sent_id"])}
    for sent_id in set(selection["sent_ids"]) - set(ids.values()):
        raise TreelensError(f"the treebank has no sentence with id '{sent_id}'{suggestion(sent_id, ids.values())}")
    return {position for position, sent_id in ids.items() if sent_id in selection["sent_ids"]}


def watched(results: Iterable[Scored], label: str, count: int) -> Iterator[Scored]:
    """Pass results on, showing progress and saying what was left out or not understood."""
    words = unknown = 0
    with progress(label, count) as bar:
        for scored in results:
            if scored.skipped:
                log.warning("warning: %s: skipping sentence %s: %s", label, scored.sent_id, scored.skipped)
            elif scored.matrices is None or not np.isfinite(scored.matrices).all():
                raise TreelensError(f"{label}: sentence {scored.sent_id} got scores that are not finite")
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
        wanted = wanted_positions(treebank, settings["selection"])
    given = {name: system[name] for name in ("precision", "context_words", "seed") if system[name] is not None}
    given |= {name: settings[name] for name in ("device", "protocol") if name in settings}
    options = Options(pinned(task) if "model" in task.inputs else None, task.inputs.get("weights"), **given)
    scorer = load_scorer(settings["method"], options)
    task.recorder.facts |= scorer.facts
    label = f"{system['method']} on {system['language']}"
    results = watched(scorer.score(treebank.sentences(), wanted), label, len(wanted))
    header = {"system": system, "selection": settings["selection"], "causal": scorer.causal}
    write_scores(task.outputs["scores"], results, scorer.channels, header, task.recorder)
