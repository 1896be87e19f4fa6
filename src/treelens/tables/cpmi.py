"""The analyses of Hoover et al. (2021)."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from treelens.evaluation.tally import share
from treelens.results.comparison import Comparison
from treelens.results.system import StoredSystem
from treelens.scorers import PMI_METHODS
from treelens.store.tables import PMI_SYSTEM, READING, SYSTEM, WAY
from treelens.tables.common import Rows, with_models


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


def _edges(system: StoredSystem) -> list[set[tuple[int, int, int]]]:
    """For each reading, every (position, earlier word, later word)."""
    edges: list[set[tuple[int, int, int]]] = [set() for _ in system.readings]
    for sentence in system.trees().read():
        for own, heads in zip(edges, sentence.heads.tolist(), strict=True):
            own.update((sentence.position, min(w, h), max(w, h)) for w, h in enumerate(heads, 1) if h > 0)
    return edges


def _counterpart(reading: dict[str, Any], others: list[dict[str, Any]]) -> int | None:
    """A headline is compared with the other system's, however that is decoded, and any other reading with its like."""
    same = ["protocol", "headline"] if reading["headline"] else WAY[:-1]
    return next((at for at, other in enumerate(others) if all(other[name] == reading[name] for name in same)), None)


def agreement(comparison: Comparison) -> Rows:
    systems = [(system, _edges(system)) for system in with_models(comparison, *PMI_METHODS)]
    for (one, ours), (other, theirs) in combinations(systems, 2):
        positions = comparison.positions(one.subset) & comparison.positions(other.subset)
        named = one.named | {f"other_{name}": other.named[name] for name in PMI_SYSTEM} | {"sentences": len(positions)}
        for reading, own in zip(one.readings, ours, strict=True):
            if (at := _counterpart(reading, other.readings)) is not None:
                sets = (own & theirs[at], own | theirs[at])
                shared, union = (sum(edge[0] in positions for edge in edges) for edges in sets)
                counts = {"shared": shared, "union": union, "jaccard": float(share(shared, union))}
                yield pd.DataFrame([named | reading | counts])
