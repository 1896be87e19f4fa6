"""The workflow's stages as functions on objects in memory, and readers for what it stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens.corpus.reader import read_valid
from treelens.corpus.sentence import Sentence
from treelens.decoding.undirected import Decoding, default_symmetrisation
from treelens.errors import TreelensError
from treelens.evaluation.readings import decode_sentence
from treelens.evaluation.tally import Tally
from treelens.models.checkpoint import locate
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


def score(
    sentences: Sequence[Sentence],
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
) -> Scores:
    """Run a scorer. Context comes from the neighbours in `sentences`, and only `length_matched` reads `protocol`."""
    name = None if model is None else str(model)
    system = lone_system(language, method, name, context_words, precision, seed)
    checkpoint = None if name is None else locate(name, trust_remote_code)
    scorer = load_scorer(method, Options(checkpoint, None, device, precision, context_words, protocol, seed))
    wanted = {sentence.position for sentence in sentences}
    pairs = list(zip(sentences, watched(scorer.score(sentences, wanted), method, len(sentences)), strict=True))
    return Scores(
        [sentence for sentence, scored in pairs if not scored.skipped],
        [scored.matrices for _, scored in pairs if scored.matrices is not None],
        list(scorer.channels),
        {scored.position: scored.skipped for _, scored in pairs if scored.skipped},
        system,
        scorer.causal,
    )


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
    way["symmetrisation"] = symmetrisation or default_symmetrisation(method, scores.causal)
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
