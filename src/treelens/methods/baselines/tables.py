"""The baselines' figures that the `systems` table shows beside every other system's."""

import pandas as pd

from treelens.evaluation.system_counts import SystemCounts
from treelens.results.comparison import Comparison
from treelens.tables.systems import baseline_uuas


def random_uuas(comparison: Comparison, counts: SystemCounts) -> pd.Series | None:
    """Only random scores give a tree that depends on the decoder."""
    return baseline_uuas(comparison, "random", counts, matching=("protocol", "decoder"))


def length_matched_uuas(comparison: Comparison, counts: SystemCounts) -> pd.Series | None:
    return baseline_uuas(comparison, "length_matched", counts)
