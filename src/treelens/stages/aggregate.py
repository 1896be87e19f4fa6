"""Joins all systems into the tables that span languages. A table with nothing to say is written empty."""

import yaml

from treelens.core.selection import Selection
from treelens.jobs.settings import AggregateSettings
from treelens.jobs.task import Task
from treelens.registry.tables import study_tables
from treelens.results.comparison import comparisons
from treelens.runtime import progress
from treelens.store.tables import write_table
from treelens.tables.aggregation import Aggregation


def run(task: Task[AggregateSettings]) -> None:
    tables, files, settings = study_tables(), list(task.inputs.values()), task.settings
    aggregation = Aggregation(tables, files, settings.notes)
    languages = sum(file.name == "treebank.parquet" for file in files)
    with progress("tables", languages, "language") as bar:
        for comparison in comparisons(files, Selection(settings.seed, settings.sample)):
            aggregation.add_language(comparison)
            bar.update()
    # All are made before any is written, so that a faulty one leaves no mixture of old and new.
    rows = {table.name: aggregation.table(table.name) for table in tables}
    for table in tables:
        write_table(task.outputs[table.name], table, rows[table.name], task.recorder)
    config = yaml.safe_dump(settings.config, sort_keys=False, allow_unicode=True)
    task.recorder.write_text(task.outputs["config"], [config])
