"""Every gold edge of some sentences, with what describes it and which readings found it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens.corpus.sentence import Sentence
from treelens.evaluation.gold import gold_tree
from treelens.evaluation.statistics import share


class GoldEdges:
    """The gold trees of some sentences under one protocol.

    Attributes:
        sentences: A row for each, with its `position`, its `sentence_length` in words and the protocol's `total`.
        edges: A row for each, with its `sentence`'s place in those, its `relation`, its dependent's `upos`, and its
            `arc_length` among the words that the protocol keeps.
    """

    def __init__(self, sentences: Iterable[Sentence], protocol: str, keep_subtypes: bool = False) -> None:
        self._trees = []
        about_sentences, about_edges = [], []
        for place, sentence in enumerate(sentences):
            gold = gold_tree(sentence, protocol, keep_subtypes)
            self._trees.append(gold)
            about_sentences.append((sentence.position, len(sentence.words), gold.total))
            described = zip(gold.relations, gold.dependents.tolist(), np.abs(gold.offsets).tolist(), strict=True)
            about_edges += [(place, relation, sentence.upos[word], length) for relation, word, length in described]
        self.sentences = pd.DataFrame(about_sentences, columns=["position", "sentence_length", "total"], dtype=int)
        self.edges = pd.DataFrame(about_edges, columns=["sentence", "relation", "upos", "arc_length"])
        self.edges = self.edges.astype({"sentence": int, "arc_length": int})

    def found_in(self, trees: Iterable[NDArray[np.int16]], readings: int) -> "FoundEdges":
        """`trees` has each sentence's (readings, words) heads."""
        found = [gold.found(heads).T for gold, heads in zip(self._trees, trees, strict=True)]
        return FoundEdges(self, np.concatenate([np.zeros((0, readings), bool), *found]))


@dataclass(frozen=True)
class FoundEdges:
    """`found` is (edges, readings)."""

    gold: GoldEdges
    found: NDArray[np.bool_]

    def grouped(self, by: str, readings: Sequence[int]) -> pd.DataFrame:
        """For each of those readings and each value of `by`, the `correct` and `total` edges and their share.

        By `sentence_length`, that is the protocol's `uuas`. By what describes an edge, it is the `recall`.
        """
        edges, sentences = self.gold.edges, self.gold.sentences
        if by in sentences:
            groups, name = sentences[by].to_numpy()[edges["sentence"]], "uuas"
            sizes = sentences.groupby(by)["total"].agg(sentences="size", total="sum")
        else:
            groups, name = edges[by].to_numpy(), "recall"
            sizes = edges.groupby(by).size().to_frame("total")
        correct = pd.DataFrame(self.found[:, readings]).groupby(groups).sum().reindex(sizes.index, fill_value=0)
        rows = pd.concat(
            sizes.reset_index().assign(reading=reading, correct=correct[place].to_numpy(int))
            for place, reading in enumerate(readings)
        )
        return rows.assign(**{name: share(rows["correct"], rows["total"])}).reset_index(drop=True)
