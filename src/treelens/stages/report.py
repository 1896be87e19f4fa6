"""Writes the report, from the tables alone."""

import warnings
from pathlib import Path

from matplotlib import rc_context

from treelens.errors import log
from treelens.report import charts, explorer, export
from treelens.report.contents import contents
from treelens.report.items import Plot, Table
from treelens.report.page import page
from treelens.report.study import Study
from treelens.stages.task import Task
from treelens.store.provenance import Recorder


def _save(plot: Plot, folder: Path, recorder: Recorder) -> list[float]:
    """Returns the figure's size."""
    with rc_context(charts.STYLE), warnings.catch_warnings(record=True) as caught:
        figure = plot.draw()
        for kind, options in {"pdf": {"metadata": {"CreationDate": None}}, "png": {}}.items():
            with recorder.publish(folder / f"{plot.name}.{kind}") as scratch:
                figure.savefig(scratch, format=kind, **options)  # type: ignore[arg-type]
            figure.set_layout_engine("none")  # laying it out is half the work, and once is enough
    for warning in caught[:1]:  # such as a name in a script that the font lacks
        log.warning("warning: figure %s: %s", plot.name, warning.message)
    return [figure.get_figwidth(), figure.get_figheight()]


def run(task: Task) -> None:
    study, outputs, recorder = Study(task.inputs), task.outputs, task.recorder
    for folder in ("figures", "tables", "explorer"):
        outputs[folder].mkdir(parents=True, exist_ok=True)
    sections, sizes, entries = contents(study), {}, []
    for item in (item for items in sections.values() for item in items):
        if isinstance(item, Table):
            recorder.write_text(outputs["tables"] / f"{item.name}.csv", [export.as_csv(item)])
            recorder.write_text(outputs["tables"] / f"{item.name}.tex", [export.as_latex(item)])
        elif isinstance(item, Plot):
            sizes[item.name] = _save(item, outputs["figures"], recorder)
    for entry, script in explorer.scripts(study):
        recorder.write_text(outputs["explorer"] / entry["file"], [script])
        entries.append(entry)
    recorder.write_text(outputs["page"], [page(study, sections, sizes, entries)])
