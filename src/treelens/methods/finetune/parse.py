"""Parses a test set with a fine-tuned model, and counts UAS and LAS as the CoNLL 2018 scorer does."""

from collections.abc import Container, Sequence
from dataclasses import asdict, dataclass

from treelens.core.input_format import InputFormat
from treelens.core.system import SystemId
from treelens.corpus.marks import text_mark
from treelens.corpus.sentence import Sentence, counted_relations
from treelens.corpus.writer import to_conllu
from treelens.errors import TreelensError, log
from treelens.evaluation.statistics import share
from treelens.jobs.pins import pinned_model
from treelens.jobs.task import Task
from treelens.methods.finetune.outputs import PARSER
from treelens.methods.finetune.parser import WEIGHTS_KIND, ParserHeader
from treelens.methods.finetune.predict import Parse, StoredParser
from treelens.methods.finetune.settings import ParseSettings
from treelens.models.backend import Backend
from treelens.models.word_states import StatesTrial
from treelens.registry.tables import SKIPPED
from treelens.results.selection import select
from treelens.results.treebank import TreebankFile
from treelens.runtime import progress
from treelens.store.parquet import chunks
from treelens.store.tables import write_table
from treelens.store.weights import load_weights
from treelens.training.examples import read_examples

_SHARED_BY_CHANCE = 0.05
"""The splits of a treebank share a few sentences, such as "Thanks!". Up to this share of words is no leak."""
_SENTENCES_AT_ONCE = 500


@dataclass(frozen=True)
class AttachmentScores:
    """A label is correct only if its head is, and whatever the gold relation's subtype."""

    words: int
    heads_correct: int
    labels_correct: int
    uas: float
    las: float


def attachment_scores(gold: Sequence[Sentence], parses: Sequence[Parse]) -> AttachmentScores:
    words = heads_correct = labels_correct = 0
    for sentence, parse in zip(gold, parses, strict=True):
        words += len(sentence.words)
        gold_relations = counted_relations(sentence)
        for word, gold_head in enumerate(sentence.heads):
            if parse.heads[word] == gold_head:
                heads_correct += 1
                if parse.relations[word] == gold_relations[word]:
                    labels_correct += 1
    uas, las = float(share(heads_correct, words)), float(share(labels_correct, words))
    return AttachmentScores(words, heads_correct, labels_correct, uas, las)


def _check_not_trained_on(test_set: TreebankFile, trained_on: Container[str]) -> None:
    """Of the whole test set, so that the verdict does not depend on the sample."""
    words = seen_words = seen_sentences = 0
    for sentence in test_set.sentences():
        words += len(sentence.words)
        if text_mark(sentence) in trained_on:
            seen_words += len(sentence.words)
            seen_sentences += 1
    if not seen_sentences:
        return
    overlap = (
        f"the parser was trained on {seen_sentences} of the sentences of its test set {test_set.header.name}, "
        f"with {seen_words / words:.1%} of the words"
    )
    if seen_words > _SHARED_BY_CHANCE * words:
        raise TreelensError(f"config key finetune.test_sets: {overlap}; test on other sentences")
    log.warning("warning: %s; they are counted like the others", overlap)


def run(task: Task[ParseSettings]) -> None:
    settings, checkpoint = task.settings, pinned_model(task)
    test_set = TreebankFile(task.inputs["treebank"])
    weights = load_weights(task.inputs["weights"], WEIGHTS_KIND)
    _check_not_trained_on(test_set, set(weights.header(ParserHeader).trained_on))
    system = SystemId(method="parser", **asdict(settings.system))
    trial = StatesTrial(checkpoint, Backend.select(task.options.device, settings.precision))
    aligner = trial.aligner(settings.input_format or InputFormat())
    examples = read_examples(test_set, select(test_set, settings.selection).positions, aligner, system)

    task.recorder.facts |= trial.facts()
    parser = StoredParser(trial, weights)
    parses: list[Parse] = []
    with progress(f"parsing {test_set.header.name}", len(examples.kept)) as bar:
        for chunk in chunks(examples.kept, _SENTENCES_AT_ONCE):
            parses += parser.parse([example.aligned for example in chunk])
            bar.update(len(chunk))

    gold = [example.sentence for example in examples.kept]
    parsed = (to_conllu(sentence, parse.heads, parse.relations) for sentence, parse in zip(gold, parses, strict=True))
    task.recorder.write_text(task.outputs["parsed"], parsed)
    task.recorder.write_text(task.outputs["gold"], (f"{sentence.conllu}\n\n" for sentence in gold))
    write_table(task.outputs["skipped"], SKIPPED, [sentence.columns() for sentence in examples.skipped], task.recorder)
    tested = {"test_set": test_set.header.name, "note": None, "sentences": len(gold), "skipped": len(examples.skipped)}
    row = asdict(settings.system) | tested | asdict(attachment_scores(gold, parses))
    write_table(task.outputs["parser"], PARSER, [row], task.recorder)
