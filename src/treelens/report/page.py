"""The report's page."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader
from matplotlib import colormaps
from matplotlib.colors import to_hex

from treelens.drawing.svg import COLOURS
from treelens.report import export
from treelens.report.findings import findings
from treelens.report.items import Item, Table, slug
from treelens.report.study import Study

_PIXELS_PER_INCH = 135


def page(
    study: Study,
    sections: Mapping[str, Sequence[Item]],
    sizes: Mapping[str, Sequence[float]],
    explorer: Sequence[Mapping[str, str]],
) -> str:
    """`sizes` are the figures', in inches, by name."""
    environment = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters |= {"slug": slug, "typeset": export.typeset, "numeric": export.numeric}
    environment.tests["table"] = lambda item: isinstance(item, Table)
    palette = [to_hex(colormaps["viridis"](shade)) for shade in range(256)]
    return environment.get_template("page.html.j2").render(
        findings=list(findings(study)),
        notes=study.notes(),
        sections=sections,
        pixels={name: [round(_PIXELS_PER_INCH * side) for side in size] for name, size in sizes.items()},
        explorer={"entries": explorer, "palette": palette, "colours": COLOURS},
    )
