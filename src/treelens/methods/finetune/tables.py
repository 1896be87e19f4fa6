"""What fine-tuning changed: Table 1 and Figures 3, 4 and 7 of Ravishankar et al. (2021)."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from treelens.analysis.aggregation import Aggregation
from treelens.analysis.comparison import Comparison
from treelens.analysis.conditions import comparable, counterparts, mean_over_languages
from treelens.analysis.counts import SystemCounts, best_rows
from treelens.analysis.system import StoredSystem
from treelens.core.columns import DECODING, MODEL_RUN, REFERENCE_BASELINE
from treelens.core.system import PRETRAINED
from treelens.core.table import names
from treelens.methods.finetune import LAYERS, PARSER
from treelens.store.tables import Rows
from treelens.store.treebank import Subset


class _Pair(NamedTuple):
    """A model's attention before and after fine-tuning, on the same sentences."""

    before: SystemCounts
    after: SystemCounts


def _pairs(comparison: Comparison) -> Iterator[_Pair]:
    """On each subset the pretrained model comes first, paired with itself."""
    systems = comparison.systems_of("attention")
    for pretrained in systems:
        if pretrained.id.variant != PRETRAINED:
            continue
        fine_tuned = [system for system in systems if system.id.data_mode and system.id.model == pretrained.id.model]
        on_same_sentences: dict[frozenset[int], list[StoredSystem]] = {}
        for system in fine_tuned:
            on_same_sentences.setdefault(comparison.shared([system, pretrained]).positions, []).append(system)
        for variants in on_same_sentences.values():
            subset = comparison.shared([*variants, pretrained])
            before = comparison.count(pretrained, subset)
            yield _Pair(before, before)
            for system in variants:
                yield _Pair(before, comparison.count(system, subset))


def best_heads_with_change(comparison: Comparison) -> Iterator[Rows]:
    pairs = list(_pairs(comparison))
    protocols_by_subset: dict[Subset, set[str]] = {}
    for before, _ in pairs:
        protocols_by_subset.setdefault(before.subset, set()).update(before.uuas["protocol"])
    for subset, protocols in protocols_by_subset.items():
        for baseline in comparison.systems_of(REFERENCE_BASELINE):
            rows = comparison.count(baseline, subset).uuas
            yield rows[rows["protocol"].isin(protocols)].assign(change=None)
    for pair in pairs:
        before, after = (best_rows(counts.uuas, names(DECODING)) for counts in pair)
        yield after.assign(change=after["uuas"] - counterparts(after, before, "training")["uuas"])


def _by_layer(counts: SystemCounts) -> pd.DataFrame:
    heads = counts.uuas.groupby([*names(DECODING), "layer"], sort=False, dropna=False)["uuas"]
    return heads.agg(best="max", mean="mean").reset_index().assign(**counts.conditions)


def layers(comparison: Comparison) -> Iterator[Rows]:
    for pair in _pairs(comparison):
        after = _by_layer(pair.after)
        before = counterparts(after, _by_layer(pair.before), "training", by=["layer"])
        changes = {f"{measure}_change": after[measure] - before[measure] for measure in ("best", "mean")}
        yield after.assign(**changes)[LAYERS.column_names]


def parser(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    """The scores of each parser, and then a note for each language that has no test set."""
    yield from aggregation.written_by_jobs(PARSER)
    training = aggregation.table("training")
    runs = training.loc[training["method"] == "parser", names(MODEL_RUN)].to_dict("records")
    nulls = dict.fromkeys(PARSER.column_names)
    for language, note in aggregation.notes(PARSER).items():
        yield [nulls | run | {"language": language, "note": note} for run in runs]


def parser_means(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    for rows in comparable(aggregation.table(PARSER.name).dropna(subset="uas"), "language"):
        means = {measure: mean_over_languages(rows, measure) for measure in ("uas", "las")}
        yield rows[names(MODEL_RUN)].head(1).assign(languages=len(rows), **means)
