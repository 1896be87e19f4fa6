"""The short runs that chose each variant's learning rate."""

from treelens.methods.finetune.report import ONE_EXPERIMENT, experiment_label, labelled
from treelens.report import charts, wording
from treelens.report.items import Items, TextTable, slug
from treelens.report.rows import groups
from treelens.report.stored import StoredTables


def items(tables: StoredTables) -> Items:
    for first, rows in groups(labelled(tables.all_rows("trials")), ONE_EXPERIMENT):
        rows = rows.assign(cell=[wording.number(loss, ".3f") or "diverged" for loss in rows["validation_loss"]])
        losses = charts.wide(rows, "system", "learning_rate", "validation_loss").sort_index(axis=1)
        cells = charts.wide(rows, "system", "learning_rate", "cell").sort_index(axis=1).fillna("")
        frame = cells.rename(columns="{:g}".format).rename_axis("Variant").reset_index()
        bold = {(row, int(column) + 1) for row, column in enumerate(losses.fillna(float("inf")).to_numpy().argmin(1))}
        label = experiment_label(tables, first)
        note = (
            f"The parser's loss by the word after {wording.quantity(first['steps'], 'step')} at each rate of the "
            f"encoder, on {wording.quantity(first['sentences'], 'sentence')} of the training data that the trials did "
            "not learn from. Each variant was then trained anew at the rate in bold."
        )
        yield TextTable(slug("trials", label), f"Learning rates: {label}", note, ["trials"], frame, bold, rows=rows)
