"""Each estimate of PMI as a mean over languages, with intervals for it and for its margin over the baseline."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens.core.columns import DECODING, REFERENCE_BASELINE, RESULT, SCORER, SUBSET
from treelens.core.table import names
from treelens.evaluation.statistics import interval_of_mean
from treelens.methods.cpmi.tables import with_one_channel
from treelens.results.comparison import Comparison
from treelens.store.tables import Rows
from treelens.tables.aggregation import Aggregation

_ONE_MEAN = names(SCORER, DECODING, SUBSET)


def by_sentence(comparison: Comparison) -> Iterator[pd.DataFrame]:
    """For each headline, every sentence's counts beside the baseline's."""
    for system in with_one_channel(comparison, "pmi"):
        counts = comparison.count(system)
        for baseline in comparison.systems_of(REFERENCE_BASELINE):
            theirs = comparison.count(baseline, counts.subset)
            for reading, result in counts.uuas.loc[counts.uuas["headline"], names(RESULT)].iterrows():
                same_protocol = theirs.uuas.index[theirs.uuas["protocol"] == result["protocol"]][0]
                sentences = {
                    "position": counts.by_sentence.positions,
                    "correct": counts.by_sentence.correct[:, reading],
                    "total": counts.by_sentence.total[:, reading],
                    "adjacent": theirs.by_sentence.correct[:, same_protocol],
                }
                yield pd.DataFrame(sentences).assign(**result)


def _mean(sentences: pd.DataFrame) -> dict[str, Any]:
    def by_position_and_language(column: str) -> NDArray[np.int64]:
        return np.array(sentences.pivot(index="position", columns="language", values=column).fillna(0), np.int64)

    correct, total, adjacent = map(by_position_and_language, ("correct", "total", "adjacent"))
    uuas, baseline = correct.sum(0) / total.sum(0), adjacent.sum(0) / total.sum(0)
    low, high = interval_of_mean(correct, total)
    margin_low, margin_high = interval_of_mean(correct - adjacent, total)
    return {
        "languages": list(sentences["language"].unique()),
        "sentences": len(sentences),
        "uuas": uuas.mean(),
        "low": low,
        "high": high,
        "adjacent": baseline.mean(),
        "margin": (uuas - baseline).mean(),
        "margin_low": margin_low,
        "margin_high": margin_high,
        "above_adjacent": (uuas > baseline).sum(),
    }


def over_languages(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    """A row for each system that has gold edges in several languages."""
    if not built:
        return
    counted = pd.concat(built, ignore_index=True)
    for _, rows in counted.groupby(_ONE_MEAN, sort=False, dropna=False):
        sentences = rows[rows.groupby("language")["total"].transform("sum") > 0]
        if sentences["language"].nunique() > 1:
            yield [sentences.iloc[0][_ONE_MEAN].to_dict() | _mean(sentences)]
