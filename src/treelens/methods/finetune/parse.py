"""Parses a test set with a fine-tuned model, and counts UAS and LAS as the CoNLL 2018 scorer does."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from treelens.core.system import InputFormat, SystemId
from treelens.corpus.sentence import Sentence, counted_relations
from treelens.corpus.writer import to_conllu
from treelens.decoding.arborescence import chu_liu_edmonds
from treelens.evaluation.statistics import share
from treelens.methods.finetune import PARSER, ParseSettings
from treelens.methods.finetune.parser import WEIGHTS_KIND, Biaffine, ParserHeader, pieces_to_read
from treelens.models.devices.backend import Backend, halving
from treelens.models.devices.session import load_once
from treelens.models.passes.batching import by_length, equal_lengths
from treelens.models.passes.states import StatesTrial
from treelens.models.text.alignment import Aligned
from treelens.plan.job import Task
from treelens.plan.pins import pinned_model
from treelens.plan.tables import SKIPPED
from treelens.runtime import progress
from treelens.scoring.guards import LearntFrom
from treelens.store.parquet import chunks
from treelens.store.tables import write_table
from treelens.store.treebank import TreebankFile, select
from treelens.store.weights import Weights, load_weights
from treelens.training.data import read_examples
from treelens.upgrade import HELD_OUT_BY_CONTENT


class Parse(NamedTuple):
    """Each word's head and relation."""

    heads: list[int]
    relations: list[str]


def _best_heads(arc_scores: NDArray[np.float64], size: int) -> NDArray[np.int16]:
    """The best tree with one root, from one sentence's padded (words, 1 + words) scores."""
    square = arc_scores[:size, 1 : size + 1].copy()
    np.fill_diagonal(square, arc_scores[:size, 0])
    heads: NDArray[np.int16] = chu_liu_edmonds(square[None])[0]
    return heads


class StoredParser:
    """A pretrained model with the `weights` that fine-tuning stored for it."""

    def __init__(self, trial: StatesTrial, weights: Weights) -> None:
        self._backend = trial.backend
        self.learnt_from = LearntFrom(weights.header(ParserHeader).trained_on)
        self._encoder = trial.load(weights.part("encoder"))
        tensors = weights.part("parser")
        self._parser = Biaffine(tensors["arc_head.0.weight"].shape[1], weights.header(ParserHeader).relations)
        self._parser.load_state_dict(tensors)
        self._parser.to(self._backend.device).eval()

    def _word_states(self, batch: Sequence[Aligned], sizes: Sequence[int]) -> Tensor:
        """(sentences, 1 + words, width), with the root first."""
        places: list[int] = []
        start = 0
        for aligned in batch:
            places += [start + place for place in pieces_to_read(aligned)]
            start += len(aligned.ids)
        states = self._encoder.states(equal_lengths(batch, self._backend.device), self._backend.tensor(places))
        return pad_sequence(list(states.split([size + 1 for size in sizes])), batch_first=True)

    @torch.inference_mode()
    def _parse_batch(self, batch: Sequence[Aligned]) -> list[Parse]:
        backend, relations = self._backend, self._parser.relations
        sizes = [len(aligned.spans) for aligned in batch]
        states = self._word_states(batch, sizes)
        arc_scores = self._parser.arcs(states, backend.tensor(sizes)).cpu().double().numpy()
        heads = np.zeros((len(batch), max(sizes)), np.int64)
        for row, size in enumerate(sizes):
            heads[row, :size] = _best_heads(arc_scores[row], size)

        label_scores = self._parser.labels(states, backend.tensor(heads))
        # UD gives `root` to the root, and to no other word.
        label_scores[..., backend.tensor([relation == "root" for relation in relations])] = -torch.inf
        labels = label_scores.argmax(-1).tolist()
        parses = []
        for row, size in enumerate(sizes):
            word_heads = heads[row, :size].tolist()
            names = [relations[labels[row][word]] if head else "root" for word, head in enumerate(word_heads)]
            parses.append(Parse(word_heads, names))
        return parses

    def parse(self, inputs: Sequence[Aligned]) -> list[Parse]:
        return by_length(inputs, self._backend.token_budget, lambda batch: halving(self._parse_batch, batch))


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


def run(task: Task[ParseSettings]) -> None:
    settings, checkpoint = task.settings, pinned_model(task)
    test_set = TreebankFile(task.inputs["treebank"])
    system = SystemId(method="parser", **asdict(settings.system))
    trial = StatesTrial(checkpoint, Backend.select(task.options.device, settings.precision))
    parser = load_once(
        (checkpoint, trial.backend, task.inputs["weights"]),
        lambda: StoredParser(trial, load_weights(task.inputs["weights"], WEIGHTS_KIND)),
    )
    aligner = trial.aligner(settings.input_format or InputFormat())
    positions = select(test_set, settings.selection).positions
    examples = read_examples(test_set, positions, aligner, system, parser.learnt_from)

    task.recorder.facts |= trial.facts() | {HELD_OUT_BY_CONTENT: True}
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
