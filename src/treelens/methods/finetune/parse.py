"""Parses a test set with a fine-tuned model, and counts UAS and LAS as the CoNLL 2018 scorer does."""

from treelens.corpus.sampling import choose_positions
from treelens.corpus.sentence import universal
from treelens.corpus.writer import to_conllu
from treelens.evaluation.tally import share
from treelens.models.alignment import Aligner
from treelens.models.backend import Backend
from treelens.models.tuned_weights import load_weights
from treelens.results.treebank import TreebankFile
from treelens.runtime import progress
from treelens.stages.examples import examples
from treelens.stages.model import pinned
from treelens.stages.task import Task
from treelens.store.parquet import chunks
from treelens.store.tables import write_table
from treelens.training.predict import StoredParser


def run(task: Task) -> None:
    named, checkpoint, treebank = task.settings["system"], pinned(task), TreebankFile(task.inputs["treebank"])
    positions = choose_positions(treebank.size, **task.settings["selection"])
    data, skipped = examples(treebank, positions, Aligner(checkpoint), named | {"method": "parser"})
    backend = Backend.select(task.settings["device"], task.settings["precision"])
    task.recorder.facts |= backend.facts()
    parser, parses = StoredParser(checkpoint, load_weights(task.inputs["weights"], "parser"), backend), []
    with progress(f"parsing {treebank.header['name']}", len(data)) as bar:
        for chunk in chunks(data, 500):
            parses += parser.parse([example.aligned for example in chunk])
            bar.update(len(chunk))

    pairs = list(zip((example.sentence for example in data), parses, strict=True))
    words = attached = labelled = 0
    for gold, parse in pairs:
        for gold_head, gold_relation, head, relation in zip(gold.heads, gold.relations, *parse, strict=True):
            words += 1
            attached += head == gold_head
            labelled += head == gold_head and relation == universal(gold_relation)
    row = {
        **{"test_set": treebank.header["name"], "note": None, "sentences": len(data), "skipped": len(skipped)},
        **{"words": words, "heads_correct": attached, "labels_correct": labelled},
        **{"uas": float(share(attached, words)), "las": float(share(labelled, words))},
    }
    task.recorder.write_text(task.outputs["parsed"], (to_conllu(gold, *parse) for gold, parse in pairs))
    task.recorder.write_text(task.outputs["gold"], (f"{gold.conllu}\n\n" for gold, _ in pairs))
    write_table(task.outputs["skipped"], "skipped", skipped, task.recorder)
    write_table(task.outputs["parser"], "parser", [named | row], task.recorder)
