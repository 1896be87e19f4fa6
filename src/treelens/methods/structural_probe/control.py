"""The control task, after Hewitt and Liang (2019): trees that only the words' identities can tell."""

import hashlib
from dataclasses import replace

from treelens.corpus.sentence import Sentence
from treelens.evaluation.decode import decode_sentence
from treelens.evaluation.gold import gold_tree
from treelens.methods.structural_probe import CONTROL
from treelens.methods.structural_probe.probe import load_probe
from treelens.plan.job import Task
from treelens.plan.settings import DecodeSettings
from treelens.plan.tables import SENTENCES
from treelens.store.states import StatesFile
from treelens.store.tables import read_as, write_table
from treelens.store.treebank import TreebankFile


def _head(form: str, word: int, seed: int) -> int:
    """For the word with this id. A checksum stands for the draw, so a form gets the same one in every treebank."""
    draw = int.from_bytes(hashlib.sha256(f"{seed}:{form}".encode()).digest()) % 3
    return max(1, (word - 1, word - 2, 1)[draw])


def with_control_tree(sentence: Sentence, seed: int) -> Sentence:
    """Each form hangs from the previous word, from the one before that, or from the first word, which is the root."""
    heads = [0, *(_head(form, word, seed) for word, form in enumerate(sentence.words[1:], 2))]
    return replace(sentence, heads=heads, relations=["dep" if head else "root" for head in heads])


def run(task: Task[DecodeSettings]) -> None:
    """Count the control probe's edges, on the sentences that the real one was counted on."""
    probe, header = load_probe(task.inputs["weights"])
    assert header.control_seed is not None
    states, given = StatesFile(task.inputs["states"]), read_as(task.inputs["sentences"], SENTENCES)
    decodings = [decoding.settled(task.settings.usual_symmetrisation, causal=False) for decoding in task.settings.ways]
    rows = []
    for real in TreebankFile(task.inputs["treebank"]).sentences(set(given["position"][given["skipped"].isna()])):
        sentence = with_control_tree(real, header.control_seed)
        matrices, labelling = probe.predict(states.states(sentence.position))
        for decoding in decodings:
            gold = gold_tree(sentence, decoding.protocol)
            found = gold.found(decode_sentence(sentence, matrices, decoding, labelling=labelling)).sum(1)
            about = {"position": sentence.position, "protocol": decoding.protocol, "total": gold.total}
            rows += [
                about | {"layer": layer, "correct": correct}
                for layer, correct in zip(header.layers, found, strict=True)
            ]
    write_table(task.outputs["control"], CONTROL, rows, task.recorder)
