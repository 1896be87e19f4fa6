"""The workflow's stages as functions on objects in memory, and readers for what it stored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens.corpus.reader import read_valid
from treelens.corpus.sentence import Sentence
from treelens.decoding.undirected import Decoding
from treelens.errors import TreelensError
from treelens.evaluation.readings import decode_sentence
from treelens.evaluation.tally import Tally
from treelens.models.checkpoint import locate
from treelens.results import paired
from treelens.scorers import METHODS
from treelens.scorers.base import Options, load_scorer
from treelens.stages.score import watched
from treelens.store.parquet import Reader
from treelens.store.provenance import read_record
from treelens.store.scores import ScoresFile
from treelens.store.tables import read_table, typed
from treelens.workflow.systems import lone_system, usual_way

Where = str | PathLike[str]


@dataclass(frozen=True)
class Scores:
    """`matrices[i]` is (channels, n, n) for `sentences[i]`. `skipped` gives the reason, by position, for the others."""

    sentences: list[Sentence] = field(repr=False)
    matrices: list[NDArray[np.float32]] = field(repr=False)
    channels: list[tuple[int | None, int | None]] = field(repr=False)
    skipped: dict[int, str]
    system: dict[str, Any]
    causal: bool


@dataclass(frozen=True)
class Trees:
    """`heads[i]` is (channels, n) for `scores.sentences[i]`: word ids, 0 for the root, -1 for a word left out."""

    scores: Scores
    heads: list[NDArray[np.int16]] = field(repr=False)
    decoding: dict[str, Any]


def read_treebank(*files: Where, skip_invalid: bool = False) -> list[Sentence]:
    """The sentences of one treebank, from CoNLL-U, CoNLL-U Plus or CoNLL-X files."""
    return list(read_valid([Path(file) for file in files], skip_invalid))


def scorer(
    method: str,
    model: Where | None = None,
    *,
    language: str = "und",
    context_words: int = 0,
    precision: str = "float32",
    device: str = "auto",
    seed: int = 0,
    protocol: str = "hoover2021",
    trust_remote_code: bool = False,
    probe: Where | None = None,
    random_weights: bool = False,
    allow_overlap: bool = False,
) -> Callable[[Sequence[Sentence]], Scores]:
    """Load a method's model once, for any number of calls."""
    name = None if model is None else str(model)
    extras = {"probe": probe, "random_weights": random_weights, "allow_overlap": allow_overlap}
    system = lone_system(language, method, name, context_words, precision, seed, **extras)
    options = Options(
        checkpoint=locate(name, trust_remote_code) if name and METHODS[method].model == "transformer" else None,
        file=Path(name) if name else None,
        weights=Path(probe) if probe else None,
        variant=system["variant"],
        device=device,
        precision=precision,
        context_words=context_words,
        protocol=protocol,
        seed=seed,
        allow_overlap=allow_overlap,
    )
    loaded = load_scorer(method, options)

    def run(sentences: Sequence[Sentence]) -> Scores:
        results = watched(loaded.score(sentences, {each.position for each in sentences}), method, len(sentences))
        pairs = list(zip(sentences, results, strict=True))
        return Scores(
            [sentence for sentence, scored in pairs if not scored.skipped],
            [scored.matrices for _, scored in pairs if scored.matrices is not None],
            list(loaded.channels),
            {scored.position: scored.skipped for _, scored in pairs if scored.skipped},
            loaded.named_in(system),
            loaded.causal,
        )

    return run


def score(sentences: Sequence[Sentence], method: str, model: Where | None = None, **options: Any) -> Scores:
    """Run a scorer, with the keywords of `scorer`. Context comes from the neighbours in `sentences`."""
    return scorer(method, model, **options)(sentences)


def decode(
    scores: Scores,
    *,
    protocol: str | None = None,
    decoder: str | None = None,
    symmetrisation: str | None = None,
    absolute: bool | None = None,
) -> Trees:
    """One undirected tree for each sentence and channel. What is left out defaults as in `treelens score`."""
    method = scores.system["method"]
    way = usual_way(method, protocol, decoder)
    way["symmetrisation"] = symmetrisation or METHODS[method].symmetrised(scores.causal)
    way["absolute"] = way["absolute"] if absolute is None else absolute
    decoding = Decoding(way["decoder"], way["symmetrisation"], way["absolute"])
    pairs = zip(scores.sentences, scores.matrices, strict=True)
    return Trees(scores, [decode_sentence(*pair, way["protocol"], decoding, scores.causal) for pair in pairs], way)


def evaluate(trees: Trees) -> pd.DataFrame:
    """The UUAS table, with a row for each channel."""
    scores = trees.scores
    tally = Tally([{"layer": layer, "head": head, **trees.decoding} for layer, head in scores.channels])
    for sentence, heads in zip(scores.sentences, trees.heads, strict=True):
        tally.add(sentence, heads)
    return typed("uuas", tally.uuas().assign(**scores.system, subset="listed", skipped=len(scores.skipped)))


def compare(
    one: Where,
    other: Where,
    *,
    head: tuple[int, int] | None = None,
    other_head: tuple[int, int] | None = None,
    protocol: str | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """A paired test of two stored systems, on the sentences that both scored. An unnamed head is cross-validated."""
    return paired.compare(Path(one), Path(other), head, other_head, protocol, seed)


def _stored(where: Where, name: str) -> Path:
    path = Path(where) / f"{name}.parquet" if Path(where).is_dir() else Path(where)
    if not path.exists() and (read_record(path) or {}).get("temporary"):
        raise TreelensError(f"{path} was dropped once decoded; set `keep_matrices: true` and ask for it as a target")
    return path


def load_scores(where: Where, layer: int | None = None, head: int | None = None) -> list[NDArray[np.float32]]:
    """One raw (channels, n, n) array for each scored sentence, in file order. `where` is a folder or a Parquet file.

    With `layer`, `head` or both, only those channels are read.
    """
    scores = ScoresFile(_stored(where, "scores"))
    channels = [own for own in scores.channels if layer in (None, own[0]) and head in (None, own[1])]
    if not channels:
        raise TreelensError(f"{scores.path} has no channel with layer={layer} and head={head}")
    return [scored.matrices for scored in scores.read(channels) if scored.matrices is not None]


def load_trees(where: Where) -> pd.DataFrame:
    """A row for each sentence, channel and way of decoding, with the tree in `heads`."""
    return read_table(_stored(where, "trees"), "trees")


def load_table(where: Where) -> pd.DataFrame:
    """Any stored table, or a folder's `uuas.parquet`. Its provenance record is in `attrs["provenance"]`."""
    path = _stored(where, "uuas")
    table = read_table(path)
    table.attrs["provenance"] = Reader(path).provenance
    return table
