"""Draws the figures and the page, from the tables alone."""

from treelens.report import views
from treelens.report.figures import heat_map
from treelens.report.page import page
from treelens.store.tables import RUN, read_table
from treelens.workflow.graph import folder_name
from treelens.workflow.job import Task


def run(task: Task) -> None:
    tables = {name: read_table(path, name) for name, path in task.inputs.items()}
    heads = views.headline(tables["uuas"]).dropna(subset="layer")
    task.outputs["figures"].mkdir(parents=True, exist_ok=True)
    figures = {}
    for _, rows in heads.groupby([*RUN, "protocol"], sort=False, dropna=False):
        first = rows.iloc[0]
        title = f"{views.system_name(first)}, protocol {first['protocol']}"
        name = folder_name(".".join(["heads", *map(str, first[[*RUN, "protocol"]].dropna())])) + ".png"
        with task.recorder.publish(task.outputs["figures"] / name) as scratch:
            heat_map(rows, title).savefig(scratch, format="png", dpi=130)
        figures[name] = title
    task.recorder.write_text(task.outputs["page"], [page(tables, figures)])
