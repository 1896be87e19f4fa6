"""From judgements of minimal pairs to an accuracy."""

from typing import Any

import pandas as pd

from treelens.analysis.conditions import check_comparable
from treelens.evaluation.statistics import share, wilson_interval


def accuracy(judgements: pd.DataFrame) -> dict[str, Any]:
    """Of one model's rows. `pairs` counts those that were judged, ties included, and none that was skipped."""
    check_comparable(judgements)
    judged = judgements[judgements["skipped"].isna()]
    correct = int(judged["correct"].sum())
    low, high = wilson_interval(correct, len(judged))
    return {
        "pairs": len(judged),
        "correct": correct,
        "ties": int(judged["tie"].sum()),
        "skipped": len(judgements) - len(judged),
        "accuracy": float(share(correct, len(judged))),
        "low": low,
        "high": high,
        "margin": float((judged["good"] - judged["bad"]).mean()),
        "good": float(judged["good"].mean()),
    }
