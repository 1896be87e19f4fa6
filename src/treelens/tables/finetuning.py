"""What fine-tuning changed: Table 1 and Figures 3, 4 and 7 of Ravishankar et al. (2021)."""

from collections.abc import Iterator, Mapping

import pandas as pd

from treelens.evaluation.counted import Counted, best_rows
from treelens.results.comparison import Comparison
from treelens.store.tables import RUN, WAY
from treelens.tables.common import Rows, baselines, counted, with_models


def _beside_pretrained(comparison: Comparison) -> Iterator[tuple[Counted, Counted]]:
    """(system, its pretrained model on the same sentences). The pretrained model comes first, beside itself."""
    tuned = [system for system in counted(comparison, "attention") if system.named["data_mode"]]
    for stored in with_models(comparison, "attention"):
        own = [system for system in tuned if system.named["model"] == stored.named["model"]]
        if stored.named["variant"] == "pretrained":
            for subset in dict.fromkeys(system.subset for system in own):
                pretrained = comparison.count(stored, subset)
                yield from ((s, pretrained) for s in [pretrained, *own] if s.subset == subset)


def finetune(comparison: Comparison) -> Rows:
    pairs = list(_beside_pretrained(comparison))
    for subset, pretrained in {system.subset: pretrained for system, pretrained in pairs}.items():
        for baseline in baselines(comparison, subset, "adjacent"):
            yield baseline.uuas[baseline.uuas["protocol"].isin(pretrained.uuas["protocol"])]
    for system, pretrained in pairs:
        after, before = best_rows(system.uuas, WAY), best_rows(pretrained.uuas, WAY)
        yield after.assign(change=after["uuas"].to_numpy() - before["uuas"].to_numpy())


def layers(comparison: Comparison) -> Rows:
    for pair in _beside_pretrained(comparison):
        after, before = (s.uuas.groupby([*WAY, "layer"], sort=False)["uuas"].agg(best="max", mean="mean") for s in pair)
        rows = after.join((after - before).add_suffix("_change")).reset_index()
        yield rows.assign(**pair[0].named, subset=pair[0].subset)


def untested(training: pd.DataFrame, reasons: Mapping[str, str]) -> Rows:
    """Rows of the parser table for the languages that have no test set."""
    runs = training.loc[training["method"] == "parser", RUN]
    return (runs.assign(language=language, note=note) for language, note in reasons.items())


def parser_means(parser: pd.DataFrame) -> pd.DataFrame:
    tested = parser.dropna(subset="uas").groupby(RUN, sort=False)
    return tested.agg(languages=("language", "size"), uas=("uas", "mean"), las=("las", "mean")).reset_index()
