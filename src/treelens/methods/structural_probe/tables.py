"""A probe's figures at every layer: under each seed, and over all its seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens.analysis.comparison import Comparison
from treelens.analysis.conditions import comparable
from treelens.analysis.counts import SystemCounts
from treelens.analysis.system import StoredSystem
from treelens.core.columns import RESULT
from treelens.core.table import names
from treelens.evaluation.statistics import intervals, intervals_of_differences, share
from treelens.methods.structural_probe import CONTROL, CORRELATIONS, METHOD
from treelens.store.tables import Rows, read_as

_SHORTEST, _LONGEST = 5, 50


def distance_correlation(by_sentence: pd.DataFrame) -> pd.Series:
    """By layer, the mean over sentence lengths of each length's mean, as in Hewitt and Manning (2019)."""
    counted = by_sentence[by_sentence["words"].between(_SHORTEST, _LONGEST)]
    return counted.groupby(["layer", "words"])["spearman"].mean().groupby("layer").mean()


@dataclass(frozen=True)
class _Edges:
    """Counts as (sentences, readings): of the real trees, and of the control trees, or zeros without those."""

    correct: NDArray[np.int64]
    total: NDArray[np.int64]
    control_correct: NDArray[np.int64]
    control_total: NDArray[np.int64]

    def columns(self) -> dict[str, NDArray[np.float64]]:
        """For each reading, its interval over sentences, and its selectivity with that one's."""
        low, high = intervals(self.correct, self.total).T
        control = share(self.control_correct.sum(0), self.control_total.sum(0))
        selectivity_low, selectivity_high = intervals_of_differences(
            self.correct, self.total, self.control_correct, self.control_total
        ).T
        return {
            "low": low,
            "high": high,
            "control_uuas": control,
            "selectivity": share(self.correct.sum(0), self.total.sum(0)) - control,
            "selectivity_low": selectivity_low,
            "selectivity_high": selectivity_high,
        }


def _edges(comparison: Comparison, system: StoredSystem, counts: SystemCounts) -> _Edges:
    real = counts.by_sentence
    control_correct, control_total = np.zeros((2, *real.correct.shape), np.int64)
    if file := comparison.file_of(system, CONTROL.name):
        control = read_as(file, CONTROL).set_index(["protocol", "layer", "position"]).sort_index()
        for index, reading in enumerate(counts.readings):
            if reading.decoding.headline and len(real.positions):
                rows = control.loc[reading.decoding.protocol, reading.channel.layer].loc[real.positions]
                control_correct[:, index], control_total[:, index] = rows["correct"], rows["total"]
    return _Edges(real.correct, real.total, control_correct, control_total)


def probe_layers(comparison: Comparison) -> Iterator[Rows]:
    for system in comparison.systems_of(METHOD):
        by_sentence = read_as(system.folder / f"{CORRELATIONS.name}.parquet", CORRELATIONS)
        by_sentence = by_sentence[by_sentence["position"].isin(comparison.sentences_of(system).positions)]
        counts = comparison.count(system)
        yield counts.uuas.assign(
            distance_correlation=counts.uuas["layer"].map(distance_correlation(by_sentence)),
            chosen=counts.uuas["layer"].isin([system.id.validated_layer]),
            **_edges(comparison, system, counts).columns(),
        )


def _over_seeds(comparison: Comparison, systems: Sequence[StoredSystem]) -> pd.DataFrame:
    """The interval is of the seeds' mean over sentences, and says nothing of other seeds. `seed_sd` does."""
    shared = comparison.shared(systems)
    counted = [comparison.count(system, shared) for system in systems]
    by_seed = [astuple(_edges(comparison, system, counts)) for system, counts in zip(systems, counted, strict=True)]
    scores = pd.concat([counts.uuas["uuas"] for counts in counted], axis=1)
    return (
        counted[0]
        .uuas[[*names(RESULT), "sentences"]]
        .assign(
            seed=None,
            seeds=len(systems),
            uuas=scores.mean(axis=1),
            seed_sd=scores.std(axis=1),
            seed_min=scores.min(axis=1),
            seed_max=scores.max(axis=1),
            **_Edges(*np.sum(by_seed, 0)).columns(),
        )
    )


def probe_seeds(comparison: Comparison) -> Iterator[Rows]:
    if systems := comparison.systems_of(METHOD):
        conditions = pd.DataFrame(comparison.count(system).conditions for system in systems)
        for seeds in comparable(conditions, "seed", "sentences"):
            yield _over_seeds(comparison, [systems[place] for place in seeds.index])
