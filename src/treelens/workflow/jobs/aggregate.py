"""Joins all systems into the tables that span languages. A table with nothing to say is written empty."""

import yaml

from treelens.analysis.aggregation import Aggregation, build_language
from treelens.analysis.comparison import comparisons
from treelens.core.system import Selection
from treelens.plan import plugins
from treelens.plan.job import Task
from treelens.plan.settings import AggregateSettings
from treelens.plan.tables import UUAS, study_tables
from treelens.processes import granted_cores, map_forked
from treelens.runtime import progress
from treelens.store.provenance import SUFFIX, intact_record, remove
from treelens.store.tables import write_table


def _remove_former_tables(task: Task[AggregateSettings]) -> None:
    """Delete the tables of a plug-in that the study no longer has, which would go stale."""
    for sidecar in task.outputs[UUAS.name].parent.glob(f"*.parquet{SUFFIX}"):
        path = sidecar.with_name(sidecar.name.removesuffix(SUFFIX))
        record = intact_record(path)
        if path not in task.outputs.values() and record and record.recipe.rule == task.recorder.recipe.rule:
            remove(path)


def aggregate(task: Task[AggregateSettings]) -> None:
    tables, files, settings = study_tables(), list(task.inputs.values()), task.settings
    aggregation = Aggregation(tables, files, settings)
    selection = Selection(settings.seed, settings.sample)
    languages = comparisons(files, selection, settings.keep_subtypes, settings.series, settings.model_pairs)
    # A plug-in's table may keep state between languages, or build what cannot be sent to another process.
    cores = 1 if plugins.REGISTERED else granted_cores()
    with progress("tables", len(languages), "language") as bar:
        for built in map_forked(lambda comparison: build_language(tables, comparison()), languages, cores):
            aggregation.add_language(built)
            bar.update()
    # All are made before any is written, so that a faulty one leaves no mixture of old and new.
    rows = {table.name: aggregation.table(table.name) for table in tables}
    for table in tables:
        write_table(task.outputs[table.name], table, rows[table.name], task.recorder)
    _remove_former_tables(task)
    config = yaml.safe_dump(settings.config, sort_keys=False, allow_unicode=True)
    task.recorder.write_text(task.outputs["config"], [config])
