"""The report's sections, in order."""

from collections import Counter

from treelens.report.items import Item
from treelens.report.sections import (
    attention,
    controls,
    cpmi,
    cpmi_analyses,
    ensembles,
    finetuning,
    languages,
    overview,
    relations,
    training,
)
from treelens.report.study import Study

_SECTIONS = {
    "Attention": attention.items,
    "Relations": relations.items,
    "Fine-tuning": finetuning.items,
    "CPMI and its kin": cpmi.items,
    "What their trees look like": cpmi_analyses.items,
    "Ensembles": ensembles.items,
    "Controls and comparisons": controls.items,
    "Across languages": languages.items,
    "Intervals and tests": overview.tests,
    "Training": training.items,
    "Data": overview.data,
}


def contents(study: Study) -> dict[str, list[Item]]:
    """Only the sections with something in them. No two tables share a name, and no two figures."""
    sections = {title: list(items(study)) for title, items in _SECTIONS.items()}
    seen: Counter[tuple[type, str]] = Counter()
    for item in (item for items in sections.values() for item in items):
        seen[key := (type(item), item.name)] += 1
        item.name += f"_{seen[key]}" if seen[key] > 1 else ""
    return {title: items for title, items in sections.items() if items}
