"""A probe's figures at every layer."""

from collections.abc import Iterator

import pandas as pd

from treelens.analysis.comparison import Comparison
from treelens.methods.structural_probe import CORRELATIONS
from treelens.store.tables import Rows, read_as

_SHORTEST, _LONGEST = 5, 50


def distance_correlation(by_sentence: pd.DataFrame) -> pd.Series:
    """By layer, the mean over sentence lengths of each length's mean, as in Hewitt and Manning (2019)."""
    counted = by_sentence[by_sentence["words"].between(_SHORTEST, _LONGEST)]
    return counted.groupby(["layer", "words"])["spearman"].mean().groupby("layer").mean()


def probe_layers(comparison: Comparison) -> Iterator[Rows]:
    for system in comparison.systems_of("structural_probe"):
        by_sentence = read_as(system.folder / f"{CORRELATIONS.name}.parquet", CORRELATIONS)
        by_sentence = by_sentence[by_sentence["position"].isin(comparison.sentences_of(system).positions)]
        rows = comparison.count(system).uuas
        yield rows.assign(
            distance_correlation=rows["layer"].map(distance_correlation(by_sentence)),
            chosen=rows["layer"] == system.id.validated_layer,
        )
