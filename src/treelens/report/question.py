"""What a study asked, told from what it ran."""

from collections.abc import Iterator

import pandas as pd

from treelens.report import wording
from treelens.report.labels import method_label
from treelens.report.rows import is_baseline
from treelens.report.stored import StoredTables

_MOST_NAMED = 4


def _models(tables: StoredTables, rows: pd.DataFrame) -> str:
    models = tables.named_by_origin(rows)["model"].dropna().unique()
    return wording.first_few([tables.labels.model(model) for model in models], _MOST_NAMED)


def _of_trees(tables: StoredTables, systems: pd.DataFrame) -> str:
    tested = systems[~is_baseline(systems)]
    codes = (tested if len(tested) else systems)["language"].unique()
    languages = wording.first_few([wording.language(code) for code in codes], _MOST_NAMED)
    if tested.empty:
        return f"How much of the dependency trees of {languages} do the baselines find, with no model?"
    methods = [label for method in tested["method"].unique() if (label := method_label(method))]
    how = f", by {wording.first_few(methods, _MOST_NAMED)}" if methods else ""
    return f"How much of the dependency trees of {languages} can be read out of {_models(tables, tested)}{how}?"


def questions(tables: StoredTables) -> Iterator[str]:
    if len(systems := tables.headlines("systems", with_series=True)):
        yield _of_trees(tables, systems)
    if len(judgements := tables.whole("judgements")):
        datasets = wording.first_few(list(judgements["dataset"].unique()), _MOST_NAMED)
        yield (
            f"In the minimal pairs of {datasets}, how often is the grammatical sentence the likelier one for "
            f"{_models(tables, judgements)}?"
        )
