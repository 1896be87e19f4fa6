"""The analyses of Hoover et al. (2021), means over languages, and CPMI beside attention."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens.analysis.aggregation import Aggregation
from treelens.analysis.comparison import Comparison
from treelens.analysis.counts import SystemCounts
from treelens.analysis.score_tables import baseline_uuas
from treelens.analysis.system import Edges, StoredSystem, decoded_edges
from treelens.core.columns import DECODING, REFERENCE_BASELINE, RESULT, SCORER, SUBSET
from treelens.core.readings import ONLY_CHANNEL, Decoding, Reading
from treelens.core.system import PRETRAINED
from treelens.core.table import names
from treelens.evaluation.statistics import interval_of_mean, paired_p, share
from treelens.methods.cpmi import CPMI, ESTIMATE
from treelens.plan.method import methods_with
from treelens.store.tables import Rows


def pmi_systems(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    systems = aggregation.table("systems")
    yield systems.loc[systems["method"].isin(methods_with("pmi")), CPMI.column_names]


def with_one_channel(comparison: Comparison, trait: str) -> list[StoredSystem]:
    systems = comparison.systems_of(*methods_with(trait))
    return [system for system in systems if system.readings[0].channel == ONLY_CHANNEL]


def perplexity(comparison: Comparison) -> Iterator[pd.DataFrame]:
    """A batch for each system and reading. Perplexity is by the word, not the piece, so that tokenizers compare."""
    for system in with_one_channel(comparison, "likelihood"):
        counts = comparison.count(system)
        correct, total = counts.by_sentence.correct, counts.by_sentence.total
        sentences = system.sentences.set_index("position").loc[counts.by_sentence.positions].reset_index()
        surprisal = -sentences["pseudo_log_likelihood"] / sentences["words"].astype(float)
        rows = sentences[["position", "sent_id", "words"]].assign(pseudo_perplexity=np.exp(surprisal))
        for reading, result in enumerate(counts.uuas[names(RESULT)].to_dict("records")):
            yield rows.assign(**result, uuas=share(correct[:, reading], total[:, reading]))


def _correlations(surprisal: pd.Series, uuas: pd.Series) -> dict[str, float]:
    if len(uuas) < 3 or surprisal.nunique() < 2 or uuas.nunique() < 2:
        return dict.fromkeys(["pearson", "pearson_p", "spearman", "spearman_p"], np.nan)
    from scipy import stats  # takes a second, which other studies need not pay

    pearson, spearman = stats.pearsonr(surprisal, uuas), stats.spearmanr(surprisal, uuas)
    return {
        "pearson": pearson.statistic,
        "pearson_p": pearson.pvalue,
        "spearman": spearman.statistic,
        "spearman_p": spearman.pvalue,
    }


def perplexity_correlation(comparison: Comparison) -> Iterator[Rows]:
    for rows in perplexity(comparison):
        rows = rows.dropna(subset="uuas")
        correlations = _correlations(np.log(rows["pseudo_perplexity"]), rows["uuas"])
        yield rows[names(RESULT)].head(1).assign(sentences=len(rows), **correlations)


def _counterpart(decoding: Decoding, readings: Sequence[Reading]) -> int | None:
    """A headline is compared with the other system's, however that is decoded, and any other reading with its like."""
    for index, reading in enumerate(readings):
        if decoding.headline:
            matches = reading.decoding.headline and reading.decoding.protocol == decoding.protocol
        else:
            matches = replace(reading.decoding, headline=False) == decoding
        if matches:
            return index
    return None


def _overlap(one: Edges, other: Edges, positions: set[int]) -> dict[str, float]:
    shared = sum(position in positions for position, _, _ in one & other)
    union = sum(position in positions for position, _, _ in one | other)
    return {"sentences": len(positions), "shared": shared, "union": union, "jaccard": float(share(shared, union))}


def agreement(comparison: Comparison) -> Iterator[Rows]:
    edges = {
        system: decoded_edges(system.trees(), range(len(system.readings)))
        for system in with_one_channel(comparison, "pmi")
    }
    for one, other in combinations(edges, 2):
        positions = comparison.positions(one.subset) & comparison.positions(other.subset)
        pair = {"language": comparison.language}
        for name in names(ESTIMATE):
            pair[name] = getattr(one.id, name)
            pair[f"other_{name}"] = getattr(other.id, name)
        for index, reading in enumerate(one.readings):
            other_index = _counterpart(reading.decoding, other.readings)
            if other_index is not None:
                overlap = _overlap(edges[one][index], edges[other][other_index], positions)
                yield [pair | asdict(reading.decoding) | overlap]


def _side_by_side(comparison: Comparison, cpmi: SystemCounts, attention: SystemCounts) -> Iterator[Rows]:
    """A row for each protocol that both were decoded under."""
    cpmi_rows = cpmi.best.assign(adjacent=baseline_uuas(comparison, REFERENCE_BASELINE, cpmi))
    best_heads = attention.best[attention.best["headline"]]
    shared_columns = ["language", "model", "context_words", "precision", "protocol", "subset", "sentences", "adjacent"]
    for cpmi_reading, row in cpmi_rows[cpmi_rows["headline"]].iterrows():
        for head_reading, head in best_heads[best_heads["protocol"] == row["protocol"]].iterrows():
            gain = attention.cross_validated_correct(head_reading) - cpmi.cross_validated_correct(cpmi_reading)
            yield cpmi_rows.loc[[cpmi_reading], shared_columns].assign(
                cpmi=row["uuas"],
                layer=head["layer"],
                head=head["head"],
                attention=head["uuas"],
                cross_validated=head["cross_validated"],
                p=paired_p(gain),
            )


def attention_against_cpmi(comparison: Comparison) -> Iterator[Rows]:
    """Wherever the two share a model and a protocol, on the smaller of their two samples."""
    for cpmi in comparison.systems_of("cpmi"):
        for attention in comparison.systems_of("attention"):
            if attention.id.model == cpmi.id.model and attention.id.variant == PRETRAINED:
                subset = min(cpmi.subset, attention.subset, key=lambda name: len(comparison.positions(name)))
                yield from _side_by_side(
                    comparison, comparison.count(cpmi, subset), comparison.count(attention, subset)
                )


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
