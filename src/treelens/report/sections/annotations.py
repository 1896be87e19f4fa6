"""The same trees against further annotations of the same words."""

from treelens.core.columns import REFERENCE_BASELINE
from treelens.report import wording
from treelens.report.cells import channel_cell, p_cell, points_interval
from treelens.report.items import Cell, Items, TextTable, formatted, slug, text_frame
from treelens.report.rows import groups
from treelens.report.stored import StoredTables


def items(tables: StoredTables) -> Items:
    rows = tables.with_annotations("annotations")
    for first, systems in groups(rows[rows["headline"].astype(bool)], ["annotation", "protocol"]):
        name = first["annotation"]
        columns: dict[str, Cell] = {
            "Language": "language",
            "System": tables.labels.system,
            "Sentences": "sentences",
            "Own: head": lambda row: channel_cell({"layer": row["own_layer"], "head": row["own_head"]}),
            "Own: UUAS": "own_uuas",
            "Own: baseline": f"own_{REFERENCE_BASELINE}",
            "Own: margin": formatted("own_margin", wording.points),
            "Other: head": channel_cell,
            "Other: UUAS": "uuas",
            "Other: baseline": REFERENCE_BASELINE,
            "Other: margin": formatted("margin", wording.points),
            "Difference": "difference",
            "95% interval": lambda row: points_interval(row["low"], row["high"]),
            "p": p_cell("p"),
        }
        note = (
            f"Protocol {first['protocol']}. The same trees are counted against the treebank's own annotation and "
            f"against ‘{name}’. Schemes differ in how often adjacent words are joined, so each figure's margin over "
            "that baseline is compared, by a paired test that is not corrected. UUAS is cross-validated."
        )
        title = f"The treebank's own annotation against ‘{name}’"
        yield TextTable(
            slug("annotation", name, first["protocol"]),
            title,
            note,
            ["annotations"],
            text_frame(systems, columns),
            rows=systems,
        )
