"""Decodes stored matrices, and keeps what the scorer said of each sentence, which must outlive them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from treelens.decoding.undirected import Decoding, default_symmetrisation
from treelens.evaluation.readings import decode_sentence
from treelens.runtime import progress
from treelens.stages.treebank_file import TreebankFile
from treelens.store.scores import ScoresFile
from treelens.store.tables import write_table
from treelens.store.trees import Trees, write_trees
from treelens.workflow.job import Task


def run(task: Task) -> None:
    scores, treebank = ScoresFile(task.inputs["scores"]), TreebankFile(task.inputs["treebank"])
    causal, system = scores.header["causal"], scores.header["system"]
    usual = default_symmetrisation(system["method"], causal)
    ways = [way | {"symmetrisation": way["symmetrisation"] or usual} for way in task.settings["ways"]]
    decodings = [(way["protocol"], Decoding(way["decoder"], way["symmetrisation"], way["absolute"])) for way in ways]
    sentences: list[dict[str, Any]] = []

    def trees() -> Iterator[Trees]:
        with progress(f"decoding {system['language']}", scores.file.metadata.num_rows) as bar:
            for sentence, scored in treebank.pair(scores.read()):
                sentences.append({key: value for key, value in vars(scored).items() if key != "matrices"})
                if scored.matrices is not None:
                    heads = [decode_sentence(sentence, scored.matrices, *way, causal) for way in decodings]
                    yield Trees(scored.position, scored.sent_id, np.concatenate(heads))
                bar.update()

    readings = [{"layer": layer, "head": head, **way} for way in ways for layer, head in scores.channels]
    header = {"system": system, "selection": scores.header["selection"]}
    write_trees(task.outputs["trees"], trees(), readings, header, task.recorder)
    write_table(task.outputs["sentences"], "sentences", sentences, task.recorder)
