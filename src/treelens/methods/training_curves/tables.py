"""The rows of other tables that belong to a series, with their steps."""

from collections.abc import Iterator

import pandas as pd

from treelens.analysis.aggregation import Aggregation
from treelens.core.columns import SUBSET, SYSTEM
from treelens.core.table import names
from treelens.errors import log
from treelens.methods.training_curves import CURVES
from treelens.store.tables import Rows


def _along_series(aggregation: Aggregation, table: str) -> pd.DataFrame:
    """A table's headline rows for checkpoints, against the treebanks' own trees, in order of step."""
    rows = aggregation.table(table)
    rows = rows[rows["headline"].astype(bool) & rows["annotation"].isna()]
    checkpoints = aggregation.table("series")[["series", "step", "model"]]
    return checkpoints.sort_values(["series", "step"]).merge(rows, on="model")


def curves(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    one_system = names(SYSTEM, SUBSET)
    pooled = aggregation.table("attention_uas")
    pooled = pooled.loc[pooled["annotation"].isna(), [*one_system, "uas"]].rename(columns={"uas": "attention_uas"})
    yield _along_series(aggregation, "systems").merge(pooled, how="left", on=one_system)[CURVES.column_names]


def relation_curves(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    chosen = aggregation.settings.config["training_curves"]["relations"]
    rows = _along_series(aggregation, "relations")
    for relation in chosen:
        if len(rows) and relation not in set(rows["relation"]):
            log.warning("warning: config key training_curves.relations: no sentence of a series has '%s'", relation)
    yield rows[rows["relation"].isin(chosen)]
