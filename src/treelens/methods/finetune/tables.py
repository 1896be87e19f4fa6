"""What fine-tuning changed: Table 1 and Figures 3, 4 and 7 of Ravishankar et al. (2021)."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from treelens.analysis.aggregation import Aggregation
from treelens.analysis.comparison import Comparison
from treelens.analysis.counts import SystemCounts, best_rows
from treelens.core.columns import DECODING, MODEL_RUN, PROCEDURE, REFERENCE_BASELINE
from treelens.core.system import PRETRAINED
from treelens.core.table import names
from treelens.methods.finetune import PARSER
from treelens.store.tables import Rows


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
        for subset in dict.fromkeys(system.subset for system in fine_tuned):
            before = comparison.count(pretrained, subset)
            yield _Pair(before, before)
            for system in fine_tuned:
                if system.subset == subset:
                    yield _Pair(before, comparison.count(system))


def _change(before: pd.DataFrame, after: pd.DataFrame, column: str, matching: list[str]) -> pd.Series:
    """For each row of `after`, its gain over the row of `before` with the same `matching` columns, if there is one."""
    earlier = after[matching].merge(before[[*matching, column]], how="left", on=matching)  # where null matches null
    return after[column] - earlier[column].to_numpy()


def best_heads_with_change(comparison: Comparison) -> Iterator[Rows]:
    pairs = list(_pairs(comparison))
    protocols_by_subset: dict[str, set[str]] = {}
    for before, _ in pairs:
        protocols_by_subset.setdefault(before.subset, set()).update(before.uuas["protocol"])
    for subset, protocols in protocols_by_subset.items():
        for baseline in comparison.systems_of(REFERENCE_BASELINE):
            rows = comparison.count(baseline, subset).uuas
            yield rows[rows["protocol"].isin(protocols)].assign(change=None)
    for pair in pairs:
        best_before = best_rows(pair.before.uuas, names(DECODING))
        best_after = best_rows(pair.after.uuas, names(DECODING))
        yield best_after.assign(change=_change(best_before, best_after, "uuas", names(PROCEDURE)))


def _by_layer(counts: SystemCounts) -> pd.DataFrame:
    heads = counts.uuas.groupby([*names(DECODING), "layer"], sort=False, dropna=False)["uuas"]
    return heads.agg(best="max", mean="mean").reset_index()


def layers(comparison: Comparison) -> Iterator[Rows]:
    matching = [*names(PROCEDURE), "layer"]
    for pair in _pairs(comparison):
        before, after = _by_layer(pair.before), _by_layer(pair.after)
        run = {name: getattr(pair.after.system, name) for name in names(MODEL_RUN)}
        yield after.assign(
            **run,
            language=comparison.language,
            subset=pair.after.subset,
            best_change=_change(before, after, "best", matching),
            mean_change=_change(before, after, "mean", matching),
        )


def parser(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    """The scores of each parser, and then a note for each language that has no test set."""
    yield from aggregation.written_by_jobs(PARSER)
    training = aggregation.table("training")
    runs = training.loc[training["method"] == "parser", names(MODEL_RUN)].to_dict("records")
    nulls = dict.fromkeys(PARSER.column_names)
    for language, note in aggregation.notes(PARSER).items():
        yield [nulls | run | {"language": language, "note": note} for run in runs]


def parser_means(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    runs = aggregation.table(PARSER.name).dropna(subset="uas").groupby(names(MODEL_RUN), sort=False)
    yield runs.agg(languages=("language", "size"), uas=("uas", "mean"), las=("las", "mean")).reset_index()
