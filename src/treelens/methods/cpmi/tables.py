"""The analyses of Hoover et al. (2021), and CPMI beside attention."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import combinations

import numpy as np
import pandas as pd

from treelens.core.channel import ONLY_CHANNEL
from treelens.core.columns import REFERENCE_BASELINE, RESULT
from treelens.core.decoding import Decoding, Reading
from treelens.core.system import PRETRAINED
from treelens.core.table import names
from treelens.evaluation.statistics import paired_p, share
from treelens.evaluation.system_counts import SystemCounts
from treelens.methods.cpmi.outputs import CPMI, ESTIMATE
from treelens.registry.traits import methods_with
from treelens.results.comparison import Comparison
from treelens.results.system import StoredSystem
from treelens.store.tables import Rows
from treelens.tables.aggregation import Aggregation
from treelens.tables.systems import baseline_uuas

Edges = set[tuple[int, int, int]]
"""Each is (the sentence's position, the earlier word, the later word)."""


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


def _edges_by_reading(system: StoredSystem) -> list[Edges]:
    by_reading: list[Edges] = [set() for _ in system.readings]
    for trees in system.trees().read():
        for edges, heads in zip(by_reading, trees.heads.tolist(), strict=True):
            arcs = ((word, head) for word, head in enumerate(heads, 1) if head > 0)
            edges.update((trees.position, min(arc), max(arc)) for arc in arcs)
    return by_reading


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
    edges = {system: _edges_by_reading(system) for system in with_one_channel(comparison, "pmi")}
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
