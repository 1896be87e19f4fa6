"""How a run differs from the fine-tuning of Ravishankar et al. (2021). Their figures are in attention's folder."""

from collections.abc import Iterator

import pandas as pd

from treelens.core.columns import MODEL_RUN
from treelens.core.table import names
from treelens.methods.attention import published as published_attention
from treelens.report import wording
from treelens.report.rows import Row, matching, records
from treelens.report.stored import StoredTables

_EPOCHS = 20
_LEARNING_RATE = 3e-5


def schedule_differences(tables: StoredTables, row: Row) -> Iterator[str]:
    """Those of the training that gave this row's weights, if any did."""
    training = tables.all_rows("training")
    for run in records(matching(training[training["method"] == "parser"], row, names(MODEL_RUN))):
        if run["epochs"] != _EPOCHS:
            yield f"{wording.quantity(run['steps'], 'training step')}, not {_EPOCHS} epochs"
        if pd.notna(run["learning_rate"]) and run["learning_rate"] != _LEARNING_RATE:
            yield f"a learning rate of {run['learning_rate']:g}, not {_LEARNING_RATE:g}"
        if set(run["data"].split(", ")) != set(published_attention.LANGUAGES):
            yield "training on other treebanks than the 18 of PUD"
        if run["data_mode"] != "paper":
            yield "sentences held out from training"


def differences(tables: StoredTables, row: Row) -> list[str]:
    """In training, and in decoding attention afterwards."""
    return published_attention.differences(tables, row, in_training=schedule_differences(tables, row))
