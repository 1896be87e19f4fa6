"""The report's page."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from matplotlib import colormaps
from matplotlib.colors import to_hex

from treelens.drawing.svg import COLOURS
from treelens.report import export
from treelens.report.contents import opening_findings
from treelens.report.explorer import Entry
from treelens.report.items import Item, TextTable, slug
from treelens.report.stored import StoredTables

_PIXELS_PER_INCH = 135


def _as_dicts(records: Iterable[Any]) -> list[dict[str, Any]]:
    return [asdict(record) for record in records]


def page(
    tables: StoredTables,
    sections: Mapping[str, Sequence[Item]],
    figure_sizes: Mapping[str, Sequence[float]],
    entries: Sequence[Entry],
) -> str:
    """`figure_sizes` are in inches, by the figure's name."""
    environment = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters.update(slug=slug, typeset=export.typeset, numeric=export.numeric, as_dicts=_as_dicts)
    environment.tests["table"] = lambda item: isinstance(item, TextTable)
    palette = [to_hex(colormaps["viridis"](shade)) for shade in range(256)]
    return environment.get_template("page.html.j2").render(
        findings=opening_findings(tables),
        notes=tables.treebank_notes(),
        sections=sections,
        pixels={name: [round(_PIXELS_PER_INCH * side) for side in size] for name, size in figure_sizes.items()},
        explorer={"entries": _as_dicts(entries), "palette": palette, "colours": COLOURS},
    )
