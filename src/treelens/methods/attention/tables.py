"""Each language's best head, the same heads across languages, directed accuracy, and like-for-like scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens.analysis.aggregation import Aggregation
from treelens.analysis.comparison import Comparison
from treelens.analysis.conditions import comparable, counterparts, like
from treelens.analysis.counts import SystemCounts, count_trees, under
from treelens.analysis.score_tables import baseline_uuas
from treelens.analysis.system import StoredSystem
from treelens.core.columns import CHANNEL, COUNTED, PROCEDURE, REFERENCE_BASELINE
from treelens.core.readings import Channel, described_channels
from treelens.core.system import PRETRAINED
from treelens.core.table import names
from treelens.methods.attention import BEST_HEADS, LIKE_FOR_LIKE, MODEL_HEADS, OWN_SINKS, SINKS
from treelens.methods.attention.directed import DirectedTally
from treelens.store.scores import ScoresFile
from treelens.store.tables import Rows, read_as
from treelens.store.trees import TreesFile

MIN_EDGES = 20
"""A relation with fewer gold edges than this in a language is too noisy to rank heads by."""
ALL_EDGES = ""
"""The column of a profile that holds UUAS, where the others each hold a relation's recall."""


@dataclass(frozen=True)
class Profile:
    """One system's heads under one protocol. `scores` has a row for each (layer, head)."""

    conditions: dict[str, Any]
    scores: pd.DataFrame

    @property
    def language(self) -> str:
        return str(self.conditions["language"])


def best_heads(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    systems = aggregation.table("systems")
    yield systems.loc[systems["method"] == "attention", BEST_HEADS.column_names]


def _uuas_profiles(counts: SystemCounts) -> Iterator[Profile]:
    """Every head's UUAS, under each protocol that has edges to count."""
    for rows in comparable(counts.uuas[counts.uuas["headline"]].dropna(subset="uuas")):
        scores = rows.set_index(names(CHANNEL))["uuas"].to_frame(ALL_EDGES)
        yield Profile(dict(rows[names(COUNTED, PROCEDURE)].iloc[0]), scores)


def uuas_profiles(comparison: Comparison) -> Iterator[Profile]:
    for system in comparison.systems_of("attention"):
        yield from _uuas_profiles(comparison.count(system))


def relation_profiles(comparison: Comparison) -> Iterator[Profile]:
    """Every head's UUAS, with a further column for its recall of each frequent relation."""
    for system in comparison.systems_of("attention"):
        counts = comparison.count(system)
        frequent = counts.relations[counts.relations["headline"] & (counts.relations["total"] >= MIN_EDGES)]
        for profile in _uuas_profiles(counts):
            rows = like(frequent, profile.conditions)
            recalls = rows.pivot(index=["layer", "head"], columns="relation", values="recall")
            yield replace(profile, scores=profile.scores.join(recalls))


def _on_shared_heads(profiles: Sequence[Profile]) -> Iterator[tuple[Profile, Profile]]:
    """Each two languages' profiles of one system, cut down to the heads that both have, if they have any."""
    if not profiles:
        return
    conditions = pd.DataFrame([profile.conditions for profile in profiles])
    for alike in comparable(conditions, "language", "sentences", "channels"):
        for pair in combinations([profiles[place] for place in alike.index], 2):
            heads = pair[0].scores.index.intersection(pair[1].scores.index)
            channels = {"channels": described_channels([Channel(*head) for head in heads])}
            if len(heads):
                one, other = (Profile(each.conditions | channels, each.scores.loc[heads]) for each in pair)
                yield one, other


def _model_heads(profile: Profile) -> dict[str, Any]:
    return {name: profile.conditions[name] for name in names(MODEL_HEADS)}


def _standard_ranks(scores: pd.DataFrame) -> dict[str, NDArray[np.float64]]:
    """By column, the heads' ranks with mean 0 and variance 1. The mean product of two is Spearman's correlation."""
    ranks = scores.rank()
    ranks = ranks.loc[:, ranks.std() > 0]
    standard = (ranks - ranks.mean()) / ranks.std(ddof=0)
    return dict(zip(ranks, standard.to_numpy().T, strict=True))


def head_correlation(profiles: list[Profile], aggregation: Aggregation) -> Iterator[Rows]:
    rows = []
    for one, other in _on_shared_heads(profiles):
        pair = _model_heads(one) | {"language": one.language, "other_language": other.language}
        ranks, other_ranks = _standard_ranks(one.scores), _standard_ranks(other.scores)
        for relation in filter(other_ranks.__contains__, ranks):
            spearman = float(np.mean(ranks[relation] * other_ranks[relation]))
            rows.append(pair | {"relation": relation or None, "spearman": spearman})
    yield rows


def head_transfer(profiles: list[Profile], aggregation: Aggregation) -> Iterator[Rows]:
    rows = []
    for pair in _on_shared_heads(profiles):
        for chosen_on, scored_on in product(pair, pair):
            (layer, head), uuas = chosen_on.scores[ALL_EDGES].idxmax(), scored_on.scores[ALL_EDGES]
            transfer = {"chosen_on": chosen_on.language, "layer": layer, "head": head, "language": scored_on.language}
            rows.append(_model_heads(chosen_on) | transfer | {"uuas": uuas[layer, head], "best": uuas.max()})
    yield pd.DataFrame(rows).drop_duplicates()  # a language is beside itself in each of its pairs


def _tallies(comparison: Comparison) -> Iterator[tuple[dict[str, Any], DirectedTally]]:
    """For each system that was analysed, its conditions and its counts."""
    for system in comparison.systems:
        if path := comparison.file_of(system, "most_attended"):
            predictions, counts = TreesFile(path), comparison.count(system)
            tally = DirectedTally(predictions.readings, comparison.keep_subtypes)
            for sentence, predicted in comparison.treebank.pair(predictions.read(counts.subset.positions)):
                tally.add(sentence, predicted.heads)
            yield counts.conditions, tally


def directed(comparison: Comparison) -> Iterator[Rows]:
    for naming, tally in _tallies(comparison):
        yield [naming | row for row in tally.best_heads()]


def attention_uas(comparison: Comparison) -> Iterator[Rows]:
    for naming, tally in _tallies(comparison):
        yield [naming | row for row in tally.pooled()]


def sinks(comparison: Comparison) -> Iterator[Rows]:
    for system in comparison.systems:
        if path := comparison.file_of(system, OWN_SINKS.name):
            yield under(comparison.count(system).conditions, SINKS, read_as(path, OWN_SINKS))


def _is_causal(system: StoredSystem) -> bool:
    return ScoresFile(system.folder / "excerpt.parquet").header.causal


def like_for_like(comparison: Comparison) -> Iterator[Rows]:
    """Every model on its lower triangles, for a language with models of both directions, on the same sentences."""
    lower_triangles = {
        system: TreesFile(path)
        for system in comparison.systems_of("attention")
        if system.id.variant == PRETRAINED and (path := comparison.file_of(system, "lower_triangle"))
    }
    for subset, systems in comparison.lineups(list(lower_triangles), fewest=1):
        if len(set(map(_is_causal, systems))) < 2:
            continue
        for system in systems:
            counts = count_trees(comparison.treebank, lower_triangles[system], subset)
            rows = counts.best.assign(
                left_to_right=_is_causal(system),
                usual_uuas=counterparts(counts.best, comparison.count(system, subset).headlines, "read_out")["uuas"],
                **{REFERENCE_BASELINE: baseline_uuas(comparison, REFERENCE_BASELINE, counts)},
            )
            yield rows[LIKE_FOR_LIKE.column_names]
