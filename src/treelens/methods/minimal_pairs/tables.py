"""Accuracy by paradigm, without heads, between two models, and along a series."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from treelens.analysis.accuracy import accuracy
from treelens.analysis.aggregation import Aggregation
from treelens.analysis.conditions import comparable, like
from treelens.core.columns import FED
from treelens.core.table import names
from treelens.evaluation.statistics import holm, interval, paired_p, wilson_interval
from treelens.methods.minimal_pairs import ABLATION, CHOICE, DRAWS, INTACT, METHOD, RANDOM
from treelens.plan.settings import ModelPair
from treelens.plan.tables import JUDGED
from treelens.store.tables import Rows

_ONE_PAIR = ["file", "paradigm", "pair", "repeat"]
_AGAINST_RANDOM = ("against_random", "against_random_low", "against_random_high", "p")


def pairs(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    for rows in comparable(aggregation.table("judgements"), by=["dataset", "paradigm"]):
        yield [dict(rows[[*names(JUDGED), "paradigm"]].iloc[0]) | accuracy(rows)]


def _correct(rows: pd.DataFrame) -> np.ndarray:
    """(draws, pairs) for one choice of heads. Every draw has the same pairs, in the same order."""
    return np.array(rows["correct"], float).reshape(rows["draw"].nunique(dropna=False), -1)


def _against_random(correct: np.ndarray, drawn: np.ndarray) -> dict[str, float]:
    """The pairs are resampled, and the draws stay. `lowest_draw` and `highest_draw` show how those vary."""
    gains = DRAWS * correct[0] - drawn.sum(0)
    low, high = interval(gains, np.full(len(gains), DRAWS))
    return dict(zip(_AGAINST_RANDOM, (gains.mean() / DRAWS, low, high, paired_p(gains)), strict=True))


def _choices(judged: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """From one model's rows of one ablation."""
    intact = judged[judged["chosen_by"] == INTACT]
    for _, rows in judged.drop(intact.index).groupby(names(CHOICE), sort=False, dropna=False):
        first, correct = rows.iloc[0], _correct(rows)
        low, high = wilson_interval(correct.mean(0).sum(), correct.shape[1])
        drawn = judged[(judged["matched_to"] == first["chosen_by"]) & (judged["heads"] == first["heads"])]
        yield {
            **first[names(ABLATION, CHOICE)],
            "removed": None if first["chosen_by"] == RANDOM else first["removed"],
            "also_drawn": len(set(first["removed"].split()) & set(" ".join(drawn["removed"].unique()).split())),
            "draws": len(correct),
            "pairs": correct.shape[1],
            "accuracy": correct.mean(),
            "intact": _correct(intact).mean(),
            "low": low,
            "high": high,
            "lowest_draw": correct.mean(1).min(),
            "highest_draw": correct.mean(1).max(),
            "good": rows["good"].mean(),
            "intact_good": intact["good"].mean(),
            **(_against_random(correct, _correct(drawn)) if len(drawn) else dict.fromkeys(_AGAINST_RANDOM, np.nan)),
        }


def ablations(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    """One model's tests in one ablation are a family."""
    rows = aggregation.table("ablated")
    for judged in comparable(rows[rows["skipped"].isna()], by=["dataset", "ablation"]):
        yield pd.DataFrame(_choices(judged)).assign(p_adjusted=lambda choices: holm(choices["p"]))


def _judged(aggregation: Aggregation) -> pd.DataFrame:
    """Those that were not skipped. A file may give two pairs one number, which `repeat` tells apart."""
    rows = aggregation.table("judgements")
    rows = rows.assign(repeat=rows.groupby(["dataset", "model", "file", "paradigm", "pair"]).cumcount())
    return rows[rows["skipped"].isna()]


def side_by_side(aggregation: Aggregation, models: ModelPair) -> Iterator[pd.DataFrame]:
    """For each set of files, the pairs that both models judged, with the other's columns as `other_NAME`."""
    if models.method != METHOD:
        return
    rows = _judged(aggregation)
    for own in comparable(rows[rows["model"] == models.model], by=["dataset"]):
        others = like(rows[rows["model"] == models.other_model], own.iloc[0], "model", *names(FED))
        others = others[others["dataset"] == own["dataset"].iloc[0]].set_index(_ONE_PAIR).add_prefix("other_")
        if len(shared := own.join(others, on=_ONE_PAIR, how="inner")):
            yield shared


def along_series(aggregation: Aggregation) -> Iterator[dict[str, Any]]:
    """Each checkpoint's accuracy in each set of files, on the pairs that its whole series judged."""
    steps = aggregation.table("series").set_index("model")[["series", "step"]]
    for curve in comparable(
        _judged(aggregation).join(steps, on="model", how="inner"), "model", by=["dataset", "series"]
    ):
        is_shared = curve.groupby(_ONE_PAIR)["model"].transform("size") == curve["model"].nunique()
        for point in comparable(curve[is_shared]):
            first, figures = point.iloc[0], accuracy(point)
            named = dict(first[["series", "step", *names(JUDGED)]]) | {"method": METHOD, "sentences": figures["pairs"]}
            named["language"] = named.pop("dataset")
            yield named | {name: figures[name] for name in ("accuracy", "low", "high")}
