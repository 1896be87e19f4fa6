"""Writes the report's files, from the tables alone."""

import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from matplotlib import rc_context

from treelens.errors import log
from treelens.jobs.steps import REPORT_FOLDERS
from treelens.report import charts, explorer, export
from treelens.report.contents import contents
from treelens.report.items import Plot, TextTable
from treelens.report.methods_text import methods_text
from treelens.report.page import folder_of, page, provenance_page
from treelens.report.processes import run_all
from treelens.report.stored import StoredTables
from treelens.store.provenance import Recorder


def _save_figure(plot: Plot, folder: Path, recorder: Recorder) -> tuple[float, float]:
    """Returns its size in inches."""
    with rc_context(charts.STYLE), warnings.catch_warnings(record=True) as caught:
        figure = plot.draw()
        with recorder.publish(folder / f"{plot.name}.pdf") as scratch:
            figure.savefig(scratch, format="pdf", metadata={"CreationDate": None})
        figure.set_layout_engine("none")  # laying it out is half the work, and once is enough
        with recorder.publish(folder / f"{plot.name}.png") as scratch:
            figure.savefig(scratch, format="png")
    if caught:  # such as for a name in a script that the font lacks
        log.warning("warning: figure %s: %s", plot.name, caught[0].message)
    return figure.get_figwidth(), figure.get_figheight()


def write_report(tables: Mapping[str, Path], folder: Path, recorder: Recorder) -> str:
    """Fill the report's folders in `folder`, from the study's tables by name. Returns the page's HTML."""
    for name in REPORT_FOLDERS:
        (folder / name).mkdir(parents=True, exist_ok=True)
    stored = StoredTables(tables)
    sections = contents(stored)
    figures = {}
    for items in sections.values():
        for item in items:
            recorder.write_text(folder / folder_of(item) / f"{item.name}.html", [provenance_page(stored, item)])
            if isinstance(item, TextTable):
                recorder.write_text(folder / "tables" / f"{item.name}.csv", [export.as_csv(item)])
                recorder.write_text(folder / "tables" / f"{item.name}.tex", [export.as_latex(item)])
            elif isinstance(item, Plot):
                figures[item.name] = partial(_save_figure, item, folder / "figures", recorder)
    figure_sizes = dict(zip(figures, run_all(list(figures.values())), strict=True))
    entries = []
    for entry, script in explorer.scripts(stored):
        recorder.write_text(folder / "explorer" / entry.file, [script])
        entries.append(entry)
    methods = methods_text(stored)
    recorder.write_text(folder / "methods" / "methods.md", [methods.as_markdown()])
    recorder.write_text(folder / "methods" / "methods.tex", [methods.as_latex()])
    recorder.write_text(folder / "methods" / "references.bib", [methods.as_bibtex()])
    return page(stored, sections, figure_sizes, entries, methods.plain())
