"""The analyses of Hoover et al. (2021)."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from treelens.evaluation.tally import share
from treelens.scorers import PMI_METHODS
from treelens.stages.comparison import Comparison, StoredSystem
from treelens.store.tables import READING, SYSTEM, WAY
from treelens.tables.common import Rows, with_models

_MODEL = ("method", "model", "probe", "context_words", "precision")


def perplexity(comparison: Comparison) -> Rows:
    """Pseudo-perplexity is by the word, not the piece, so that tokenizers can be compared."""
    for stored in with_models(comparison, "cpmi", "lstm"):
        system = comparison.count(stored, stored.subset)
        for reading, row in enumerate(system.uuas[[*SYSTEM, *READING, "subset"]].to_dict("records")):
            rows = system.by_sentence(reading).merge(stored.sentences, on="position")
            surprisal = -rows["pseudo_log_likelihood"] / rows["words"].astype(float)
            yield rows.assign(**row, pseudo_perplexity=np.exp(surprisal), uuas=share(rows["correct"], rows["total"]))


def perplexity_correlation(comparison: Comparison) -> Rows:
    for rows in perplexity(comparison):
        rows = rows.dropna(subset="uuas")
        x, y = np.log(rows["pseudo_perplexity"]), rows["uuas"]
        found: dict[str, Any] = {"sentences": len(rows)}
        if len(rows) > 2 and x.nunique() > 1 and y.nunique() > 1:
            from scipy import stats  # takes a second, which other studies need not pay

            found["pearson"], found["pearson_p"] = stats.pearsonr(x, y)
            found["spearman"], found["spearman_p"] = stats.spearmanr(x, y)
        yield rows.head(1).assign(**found)


def _edges(system: StoredSystem) -> dict[tuple[Any, ...], set[tuple[int, int, int]]]:
    """For each way of decoding, every (position, earlier word, later word)."""
    trees = system.trees()
    edges: list[set[tuple[int, int, int]]] = [set() for _ in trees.readings]
    for sentence in trees.read():
        for own, heads in zip(edges, sentence.heads.tolist(), strict=True):
            own.update((sentence.position, min(w, h), max(w, h)) for w, h in enumerate(heads, 1) if h > 0)
    return {tuple(reading[name] for name in WAY[:-1]): own for reading, own in zip(trees.readings, edges, strict=True)}


def agreement(comparison: Comparison) -> Rows:
    systems = [(system, _edges(system)) for system in with_models(comparison, *PMI_METHODS)]
    for (one, ours), (other, theirs) in combinations(systems, 2):
        positions = comparison.positions(one.subset) & comparison.positions(other.subset)
        named = one.named | {f"other_{name}": other.named[name] for name in _MODEL} | {"sentences": len(positions)}
        for reading in one.readings:
            if (way := tuple(reading[name] for name in WAY[:-1])) in theirs:
                sets = (ours[way] & theirs[way], ours[way] | theirs[way])
                shared, union = (sum(edge[0] in positions for edge in edges) for edges in sets)
                counts = {"shared": shared, "union": union, "jaccard": float(share(shared, union))}
                yield pd.DataFrame([named | reading | counts])
