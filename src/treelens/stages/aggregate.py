"""Joins all systems into the tables that span languages. A table with nothing to say is written empty."""

from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from treelens.results.comparison import comparisons
from treelens.runtime import progress
from treelens.scorers import PMI_METHODS
from treelens.stages.task import Task
from treelens.store.table_names import TRAINING_TABLES
from treelens.store.tables import COLUMNS, read_table, typed, write_table
from treelens.tables import common, cpmi, excerpts, finetuning, languages, systems

_BY_LANGUAGE = (
    *(common.uuas, common.relations, common.offsets, common.arc_lengths, common.treebanks, common.skipped),
    *(systems.systems, systems.attention_against_cpmi, finetuning.finetune, finetuning.layers),
    *(cpmi.perplexity, cpmi.perplexity_correlation, cpmi.agreement, excerpts.excerpts),
)


def run(task: Task) -> None:
    parts: dict[str, list[pd.DataFrame]] = defaultdict(list)

    def add(name: str, frames: Iterable[pd.DataFrame]) -> None:
        parts[name] += [typed(name, frame.reindex(columns=COLUMNS[name])) for frame in frames]

    def whole(name: str) -> pd.DataFrame:
        return pd.concat([typed(name, []), *parts[name]], ignore_index=True)

    files, profiles = list(task.inputs.values()), []
    with progress("tables", sum(file.name == "treebank.parquet" for file in files), "language") as bar:
        for comparison in comparisons(files, task.settings["seed"], task.settings["sample"]):
            for table in _BY_LANGUAGE:
                add(table.__name__, table(comparison))
            profiles += languages.profiles(comparison)
            bar.update()
    parts["systems"] = [best := systems.corrected(whole("systems"))]
    add("best_heads", [best[best["method"] == "attention"]])
    add("cpmi", [best[best["method"].isin(PMI_METHODS)]])
    add("head_correlation", languages.head_correlation(profiles))
    add("head_transfer", languages.head_transfer(profiles))
    for name in (*TRAINING_TABLES, "parser"):
        add(name, [read_table(file, name) for file in files if file.name == f"{name}.parquet"])
    add("treebanks", [pd.DataFrame(task.settings["missing"].items(), columns=["language", "note"])])
    add("parser", finetuning.untested(whole("training"), task.settings["untested"]))
    add("parser_means", [finetuning.parser_means(whole("parser"))])
    for name, path in task.outputs.items():
        write_table(path, name, whole(name), task.recorder)
