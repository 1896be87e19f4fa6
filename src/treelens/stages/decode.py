"""Decodes stored matrices, and keeps what must outlive them: what the scorer said of each sentence, and an excerpt."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from treelens.corpus.sampling import rank
from treelens.decoding.undirected import Decoding
from treelens.evaluation.readings import decode_sentence
from treelens.results.treebank import TreebankFile
from treelens.runtime import progress
from treelens.scorers import METHODS
from treelens.stages.task import Task
from treelens.store.scores import Scored, ScoresFile, write_scores
from treelens.store.tables import write_table
from treelens.store.trees import Trees, write_trees


def _offer(excerpt: list[Scored], scored: Scored, sentences: int, max_words: int, seed: int) -> None:
    """Keep the short sentences that come first in the samples' order, so that most systems keep the same ones."""
    excerpt.append(scored)
    excerpt.sort(key=lambda each: (max(each.words, max_words), rank(seed, each.position)))
    del excerpt[sentences:]


def run(task: Task) -> None:
    scores, treebank = ScoresFile(task.inputs["scores"]), TreebankFile(task.inputs["treebank"])
    causal, system = scores.header["causal"], scores.header["system"]
    usual = METHODS[system["method"]].symmetrised(causal)
    ways = [way | {"symmetrisation": way["symmetrisation"] or usual} for way in task.settings["ways"]]
    decodings = [(way["protocol"], Decoding(way["decoder"], way["symmetrisation"], way["absolute"])) for way in ways]
    sentences: list[dict[str, Any]] = []
    excerpt: list[Scored] = []

    def trees() -> Iterator[Trees]:
        with progress(f"decoding {system['language']}", scores.file.metadata.num_rows) as bar:
            for sentence, scored in treebank.pair(scores.read()):
                sentences.append({key: value for key, value in vars(scored).items() if key != "matrices"})
                if scored.matrices is not None:
                    heads = [decode_sentence(sentence, scored.matrices, *way, causal) for way in decodings]
                    yield Trees(scored.position, scored.sent_id, np.concatenate(heads))
                    if "excerpt" in task.outputs:
                        _offer(excerpt, scored, **task.settings["excerpt"])
                bar.update()

    readings = [{"layer": layer, "head": head, **way} for way in ways for layer, head in scores.channels]
    header = {"system": system, "selection": scores.header["selection"]}
    write_trees(task.outputs["trees"], trees(), readings, header, task.recorder)
    write_table(task.outputs["sentences"], "sentences", sentences, task.recorder)
    if "excerpt" in task.outputs:
        excerpt.sort(key=lambda each: each.position)
        write_scores(task.outputs["excerpt"], excerpt, scores.channels, scores.header, task.recorder)
