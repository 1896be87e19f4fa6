"""The report's page, the page of each item's provenance, and one with the explorer alone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from matplotlib import colormaps
from matplotlib.colors import to_hex

from treelens.report import export, provenance, wording
from treelens.report.contents import opening_findings
from treelens.report.drawing.svg import COLOURS
from treelens.report.explorer import ExplorerSystem
from treelens.report.heat_map import highest_uuas
from treelens.report.items import Item, TextTable, slug
from treelens.report.methods_text import described_methods, described_protocols
from treelens.report.sections.overview import BEST_SYSTEMS_TITLE
from treelens.report.stored import StoredTables

_PIXELS_PER_INCH = 135


def folder_of(item: Item) -> str:
    return "tables" if isinstance(item, TextTable) else "figures"


def _as_dicts(records: Iterable[Any]) -> list[dict[str, Any]]:
    return [asdict(record) for record in records]


@cache
def _templates() -> Environment:
    environment = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters.update(
        slug=slug, typeset=export.typeset, numeric=export.numeric, as_dicts=_as_dicts, folder=folder_of
    )
    environment.tests["table"] = lambda item: isinstance(item, TextTable)
    return environment


def _for_explorer(entries: Sequence[ExplorerSystem], highest: Mapping[str, float]) -> dict[str, Any]:
    """`highest` is, by protocol, the percentage at which a map's colours end."""
    return {
        "entries": _as_dicts(entries),
        "languages": {entry.language: wording.language(entry.language) for entry in entries},
        "highest": highest,
        "palette": [to_hex(colormaps["viridis"](shade)) for shade in range(256)],
        "colours": COLOURS,
    }


def explorer_page(entries: Sequence[ExplorerSystem]) -> str:
    """The explorer alone. Each map's colours end at its own best score."""
    explorer = _for_explorer(entries, {entry.protocol: 0 for entry in entries})
    return _templates().get_template("errors.html.j2").render(explorer=explorer)


def page(
    tables: StoredTables,
    sections: Mapping[str, Sequence[Item]],
    figure_sizes: Mapping[str, Sequence[float]],
    entries: Sequence[ExplorerSystem],
    methods_text: str,
) -> str:
    """`figure_sizes` are in inches, by the figure's name."""
    protocols = {entry.protocol for entry in entries}
    return (
        _templates()
        .get_template("page.html.j2")
        .render(
            answers=sections.get(BEST_SYSTEMS_TITLE, []),
            opening=opening_findings(tables, above_the_table=True),
            findings=opening_findings(tables),
            notes=tables.treebank_notes(),
            protocols=list(described_protocols(tables)),
            methods=list(described_methods(tables)),
            methods_text=methods_text,
            sections={title: items for title, items in sections.items() if title != BEST_SYSTEMS_TITLE},
            pixels={name: [round(_PIXELS_PER_INCH * side) for side in size] for name, size in figure_sizes.items()},
            explorer=_for_explorer(entries, {each: highest_uuas(tables, each) for each in protocols}),
        )
    )


def provenance_page(tables: StoredTables, item: Item) -> str:
    template = _templates().get_template("provenance.html.j2")
    return template.render(item=item, parts=provenance.parts(tables, item), made=tables.how_made)
