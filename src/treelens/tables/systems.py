"""Each system's best reading, with what a reviewer would ask to see beside it."""

import pandas as pd

from treelens.evaluation.counted import Counted
from treelens.evaluation.statistics import holm, paired_p
from treelens.results.comparison import Comparison
from treelens.store.tables import SYSTEM, WAY
from treelens.tables.common import Rows, baselines, everything, with_models


def _baseline_scores(comparison: Comparison, rows: pd.DataFrame, subset: str, method: str) -> list[float]:
    scores = {
        (row.protocol, decoder): row.uuas
        for baseline in baselines(comparison, subset, method)
        for row in baseline.uuas.itertuples()
        # Only random scores give a tree that depends on the decoder.
        for decoder in ([row.decoder] if method == "random" else rows["decoder"])
    }
    return [scores.get(way, float("nan")) for way in zip(rows["protocol"], rows["decoder"], strict=True)]


def _against_adjacent(comparison: Comparison, system: Counted) -> list[float]:
    """A best head is tested as cross-validated, since choosing it on these sentences would bias the test."""
    (adjacent,) = baselines(comparison, system.subset, "adjacent")
    theirs = dict(zip(adjacent.uuas["protocol"], adjacent.grids["correct"].T, strict=True))
    return [paired_p(system.fairly_chosen(row.Index) - theirs[row.protocol]) for row in system.best.itertuples()]


def _best_head(comparison: Comparison, ensemble: Counted) -> pd.Series:
    """The best single head of the ensemble's model, on the ensemble's sentences."""
    (heads,) = [
        stored
        for stored in with_models(comparison, "attention")
        if all(stored.named[name] == ensemble.named[name] for name in ("model", "variant"))
    ]
    uuas = comparison.count(heads, ensemble.subset).uuas
    return ensemble.best["protocol"].map(uuas[uuas["headline"]].groupby("protocol")["uuas"].max())


def systems(comparison: Comparison) -> Rows:
    for system in everything(comparison):
        rows = system.best.assign(gold_trees=system.named.get("gold_trees"))
        if system.named["model"]:
            for method in ("adjacent", "random", "length_matched"):
                rows[method] = _baseline_scores(comparison, rows, system.subset, method)
            rows["p"] = _against_adjacent(comparison, system)
        if system.named["method"] == "ensemble":
            rows["best_head"] = _best_head(comparison, system)
        yield rows


def corrected(table: pd.DataFrame) -> pd.DataFrame:
    """One system's tests in all its languages are one family."""
    families = table.groupby([*SYSTEM[1:], *WAY], dropna=False, sort=False)["p"]
    return table.assign(p_adjusted=families.transform(holm))


def attention_against_cpmi(comparison: Comparison) -> Rows:
    """Wherever the two share a model and a protocol, on the smaller of their two samples."""
    pretrained = [each for each in with_models(comparison, "attention") if each.named["variant"] == "pretrained"]
    for masked in with_models(comparison, "cpmi"):
        for heads in (each for each in pretrained if each.named["model"] == masked.named["model"]):
            subset = min(masked.subset, heads.subset, key=lambda name: len(comparison.positions(name)))
            cpmi, attention = comparison.count(masked, subset), comparison.count(heads, subset)
            for index, row in cpmi.best[cpmi.best["headline"]].iterrows():
                best = attention.best
                for reading, head in best[best["headline"] & (best["protocol"] == row["protocol"])].iterrows():
                    own = {name: head[name] for name in ("layer", "head", "cross_validated")}
                    own |= {"cpmi": row["uuas"], "attention": head["uuas"]}
                    own["p"] = paired_p(attention.fairly_chosen(reading) - cpmi.fairly_chosen(index))
                    rows = cpmi.best.loc[[index]]
                    yield rows.assign(**own, adjacent=_baseline_scores(comparison, rows, subset, "adjacent"))
