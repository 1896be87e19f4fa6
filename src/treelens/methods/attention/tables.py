"""Each language's best head, the same heads across languages, directed accuracy, and like-for-like scores."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens.analysis.aggregation import Aggregation
from treelens.analysis.comparison import Comparison
from treelens.analysis.counts import SystemCounts, count_trees
from treelens.analysis.system import StoredSystem
from treelens.core.columns import REFERENCE_BASELINE
from treelens.core.system import PRETRAINED
from treelens.methods.attention import BEST_HEADS, LIKE_FOR_LIKE
from treelens.methods.attention.directed import DirectedTally
from treelens.store.scores import ScoresFile
from treelens.store.tables import Rows
from treelens.store.treebank import Subset
from treelens.store.trees import TreesFile

MIN_EDGES = 20
"""A relation with fewer gold edges than this in a language is too noisy to rank heads by."""
ALL_EDGES = ""
"""The column of a profile that holds UUAS, where the others each hold a relation's recall."""


@dataclass(frozen=True)
class ModelHeads:
    """One model's attention heads under one protocol: the columns `MODEL_HEADS`."""

    model: str | None
    variant: str
    data_mode: str | None
    seed: int | None
    precision: str | None
    protocol: str


@dataclass(frozen=True)
class Profile:
    """`scores` has a row for each (layer, head)."""

    heads: ModelHeads
    language: str
    scores: pd.DataFrame


def best_heads(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    systems = aggregation.table("systems")
    yield systems.loc[systems["method"] == "attention", BEST_HEADS.column_names]


def _uuas_profiles(counts: SystemCounts) -> Iterator[Profile]:
    """Every head's UUAS, under each protocol that has edges to count."""
    system = counts.system
    for protocol, rows in counts.uuas[counts.uuas["headline"]].groupby("protocol", sort=False):
        if rows["uuas"].notna().all():
            heads = ModelHeads(system.model, system.variant, system.data_mode, system.seed, system.precision, protocol)
            yield Profile(heads, system.language, rows.set_index(["layer", "head"])["uuas"].to_frame(ALL_EDGES))


def uuas_profiles(comparison: Comparison) -> Iterator[Profile]:
    for system in comparison.systems_of("attention"):
        yield from _uuas_profiles(comparison.count(system))


def relation_profiles(comparison: Comparison) -> Iterator[Profile]:
    """Every head's UUAS, with a further column for its recall of each frequent relation."""
    for system in comparison.systems_of("attention"):
        counts = comparison.count(system)
        frequent = counts.relations[counts.relations["headline"] & (counts.relations["total"] >= MIN_EDGES)]
        for profile in _uuas_profiles(counts):
            rows = frequent[frequent["protocol"] == profile.heads.protocol]
            recalls = rows.pivot(index=["layer", "head"], columns="relation", values="recall")
            yield replace(profile, scores=profile.scores.join(recalls))


def _in_several_languages(profiles: Iterable[Profile]) -> dict[ModelHeads, dict[str, pd.DataFrame]]:
    """The scores of each model's heads, by language."""
    scores: dict[ModelHeads, dict[str, pd.DataFrame]] = defaultdict(dict)
    for profile in profiles:
        scores[profile.heads][profile.language] = profile.scores
    return {heads: by_language for heads, by_language in scores.items() if len(by_language) > 1}


def _standard_ranks(scores: pd.DataFrame) -> dict[str, NDArray[np.float64]]:
    """By column, the heads' ranks with mean 0 and variance 1. The mean product of two is Spearman's correlation."""
    ranks = scores.rank()
    ranks = ranks.loc[:, ranks.std() > 0]
    standard = (ranks - ranks.mean()) / ranks.std(ddof=0)
    return dict(zip(ranks, standard.to_numpy().T, strict=True))


def head_correlation(profiles: list[Profile], aggregation: Aggregation) -> Iterator[Rows]:
    for heads, by_language in _in_several_languages(profiles).items():
        ranks = {language: _standard_ranks(scores) for language, scores in by_language.items()}
        rows = [
            (one, other, relation or None, float(np.mean(ranks[one][relation] * ranks[other][relation])))
            for one, other in combinations(ranks, 2)
            for relation in ranks[one]
            if relation in ranks[other]
        ]
        yield pd.DataFrame(rows, columns=["language", "other_language", "relation", "spearman"]).assign(**asdict(heads))


def head_transfer(profiles: list[Profile], aggregation: Aggregation) -> Iterator[Rows]:
    for heads, by_language in _in_several_languages(profiles).items():
        uuas = pd.DataFrame({language: scores[ALL_EDGES] for language, scores in by_language.items()})
        rows = [
            (chosen_on, layer, head, language, uuas.loc[(layer, head), language], uuas[language].max())
            for chosen_on, (layer, head) in uuas.idxmax().items()
            for language in by_language
        ]
        columns = ["chosen_on", "layer", "head", "language", "uuas", "best"]
        yield pd.DataFrame(rows, columns=columns).assign(**asdict(heads))


def _tallies(comparison: Comparison) -> Iterator[tuple[dict[str, Any], DirectedTally]]:
    """For each system that was analysed, its naming columns and its counts."""
    for system in comparison.systems:
        if path := comparison.file_of(system, "most_attended"):
            predictions = TreesFile(path)
            tally = DirectedTally(predictions.readings, comparison.keep_subtypes)
            for sentence, predicted in comparison.treebank.pair(predictions.read(comparison.positions(system.subset))):
                tally.add(sentence, predicted.heads)
            yield system.id.columns() | {"subset": system.subset, "annotation": comparison.annotation}, tally


def directed(comparison: Comparison) -> Iterator[Rows]:
    for naming, tally in _tallies(comparison):
        yield [naming | row for row in tally.best_heads()]


def attention_uas(comparison: Comparison) -> Iterator[Rows]:
    for naming, tally in _tallies(comparison):
        yield [naming | row for row in tally.pooled()]


def _is_causal(system: StoredSystem) -> bool:
    return ScoresFile(system.folder / "excerpt.parquet").header.causal


def like_for_like(comparison: Comparison) -> Iterator[Rows]:
    """Every model on its lower triangles, for a language with models of both directions, on the same sentences."""
    lower_triangles = {
        system: TreesFile(path)
        for system in comparison.systems_of("attention")
        if system.id.variant == PRETRAINED and (path := comparison.file_of(system, "lower_triangle"))
    }
    if len(set(map(_is_causal, lower_triangles))) < 2:
        return
    smallest = min((system.subset for system in lower_triangles), key=lambda name: len(comparison.positions(name)))
    subset = Subset(smallest, comparison.positions(smallest))  # a smaller sample lies inside a larger one
    (baseline,) = comparison.systems_of(REFERENCE_BASELINE)
    baseline_uuas = comparison.count(baseline, smallest).uuas.set_index("protocol")["uuas"]
    for system, trees in lower_triangles.items():
        rows = count_trees(comparison.treebank, trees, subset).best
        usual = comparison.count(system, smallest).best.query("headline").set_index("protocol")
        rows = rows.assign(
            left_to_right=_is_causal(system),
            usual_uuas=rows["protocol"].map(usual["uuas"]),
            **{REFERENCE_BASELINE: rows["protocol"].map(baseline_uuas)},
        )
        yield rows[LIKE_FOR_LIKE.column_names]
