"""The few sentences that the report's explorer shows, with their trees and coarse copies of their matrices."""

import numpy as np
import pandas as pd

from treelens.evaluation.protocols import gold_tree
from treelens.results.comparison import Comparison
from treelens.store.scores import ScoresFile
from treelens.tables.common import Rows


def excerpts(comparison: Comparison) -> Rows:
    kept = {system: list(ScoresFile(system.folder / "excerpt.parquet").read()) for system in comparison.systems}
    shown = {scored.position for own in kept.values() for scored in own}
    sentences = {sentence.position: sentence for sentence in comparison.treebank.sentences(shown)}
    for system, own in kept.items():
        readings, rows = pd.DataFrame(system.readings), []
        heads = {trees.position: trees.heads for trees in system.trees().read([scored.position for scored in own])}
        for scored in own:
            assert scored.matrices is not None
            sentence, matrices = sentences[scored.position], scored.matrices.astype(float)
            lowest, highest = matrices.min((1, 2), keepdims=True), matrices.max((1, 2), keepdims=True)
            shades = np.rint(255 * (matrices - lowest) / np.where(highest > lowest, highest - lowest, 1))
            about = {"position": sentence.position, "sent_id": sentence.sent_id, "forms": list(sentence.words)}
            about |= {"shades": shades.astype(np.uint8).tobytes(), "lowest": lowest.ravel(), "highest": highest.ravel()}
            for protocol, ways in readings[readings["headline"]].groupby("protocol", sort=False):
                gold = gold_tree(sentence, protocol)
                edges = {"gold_dependents": gold.dependents + 1, "gold_heads": gold.heads + 1}
                edges["decoded_heads"] = heads[scored.position][ways.index].ravel()
                rows.append({**about, **edges, "gold_relations": gold.relations, "protocol": protocol})
        yield pd.DataFrame(rows).assign(**system.named)
