"""The few sentences that the report's explorer shows, with their trees and coarse copies of their matrices."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treelens.corpus.sentence import Sentence
from treelens.evaluation.protocols import gold_tree
from treelens.results.comparison import Comparison
from treelens.results.system import StoredSystem
from treelens.store.scores import ScoresFile
from treelens.store.tables import Rows


def _shaded(matrices: NDArray[np.float64]) -> dict[str, Any]:
    """Each channel's scores as bytes, from 0 at its lowest to 255 at its highest."""
    lowest, highest = matrices.min((1, 2), keepdims=True), matrices.max((1, 2), keepdims=True)
    shades = np.rint(255 * (matrices - lowest) / np.where(highest > lowest, highest - lowest, 1))
    return {"shades": shades.astype(np.uint8).tobytes(), "lowest": lowest.ravel(), "highest": highest.ravel()}


def _sentence_rows(
    system: StoredSystem,
    sentence: Sentence,
    matrices: NDArray[np.float32],
    heads: NDArray[np.int16],
    keep_subtypes: bool,
) -> Iterator[dict[str, Any]]:
    """One for each headline decoding, and for each directed one. `heads` is (readings, words)."""
    shaded = _shaded(matrices.astype(float))
    for decoding in dict.fromkeys(reading.decoding for reading in system.readings):
        if not (decoding.headline or decoding.directed):
            continue
        gold = gold_tree(sentence, decoding.protocol, keep_subtypes)
        trees = {
            "position": sentence.position,
            "sent_id": sentence.sent_id,
            "forms": list(sentence.words),
            "gold_dependents": gold.dependents + 1,
            "gold_heads": gold.heads + 1,
            "gold_relations": gold.relations,
            "decoded_heads": heads[[reading.decoding == decoding for reading in system.readings]].ravel(),
        }
        yield system.id.columns() | asdict(decoding) | trees | shaded


def excerpts(comparison: Comparison) -> Iterator[Rows]:
    kept = {system: list(ScoresFile(system.folder / "excerpt.parquet").read()) for system in comparison.systems}
    shown = {scored.position for excerpt in kept.values() for scored in excerpt}
    sentences = {sentence.position: sentence for sentence in comparison.treebank.sentences(shown)}
    for system, excerpt in kept.items():
        decoded = system.trees().read([scored.position for scored in excerpt])
        heads = {trees.position: trees.heads for trees in decoded}
        rows: list[dict[str, Any]] = []
        for scored in excerpt:
            assert scored.matrices is not None
            rows += _sentence_rows(
                system, sentences[scored.position], scored.matrices, heads[scored.position], comparison.keep_subtypes
            )
        yield rows
