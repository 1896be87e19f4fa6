"""The report's findings and sections, the shared ones and the methods' own, in order."""

from collections import Counter

from treelens.core.reference import resolve
from treelens.registry.method import Findings, ReportSection
from treelens.registry.methods import METHODS
from treelens.report.items import Item
from treelens.report.sections import overview, training, usual
from treelens.report.stored import StoredTables

_SHARED: tuple[Findings | ReportSection, ...] = (
    Findings(usual.findings, order=45),
    Findings(overview.skipped_finding, order=90),
    ReportSection("Other methods", usual.items, order=45),
    ReportSection("Intervals and tests", overview.every_system, order=80),
    ReportSection("Training", training.items, order=85),
    ReportSection("Data", overview.data, order=90),
)


def _parts() -> list[Findings | ReportSection]:
    of_methods = [part for method in METHODS for part in method.report]
    return sorted(dict.fromkeys([*_SHARED, *of_methods]), key=lambda part: part.order)


def opening_findings(tables: StoredTables) -> list[str]:
    return [line for part in _parts() if isinstance(part, Findings) for line in resolve(part.lines)(tables)]


def contents(tables: StoredTables) -> dict[str, list[Item]]:
    """By title, the sections with something in them. No two tables share a name, and no two figures."""
    sections: dict[str, list[Item]] = {}
    uses: Counter[tuple[type, str]] = Counter()
    for part in _parts():
        if not isinstance(part, ReportSection):
            continue
        for item in resolve(part.items)(tables):
            key = (type(item), item.name)
            uses[key] += 1
            if uses[key] > 1:
                item.name += f"_{uses[key]}"
            sections.setdefault(part.title, []).append(item)
    return sections
