"""Its tables and its section of the report."""

from treelens.core.columns import CROSS_VALIDATED, TESTED_RESULT
from treelens.core.table import Table, columns
from treelens.registry.method import Findings, ReportSection
from treelens.registry.tables import RELATIONS

_CHECKPOINT = columns("text", "series") + columns("int", "step")

CURVES = Table(
    "curves",
    _CHECKPOINT + TESTED_RESULT + CROSS_VALIDATED + columns("float", "attention_uas"),
    finish="treelens.methods.training_curves.tables:curves",
)
RELATION_CURVES = Table(
    "relation_curves",
    _CHECKPOINT + RELATIONS.schema,
    finish="treelens.methods.training_curves.tables:relation_curves",
)
TABLES = (CURVES, RELATION_CURVES)
REPORT = (
    Findings("treelens.methods.training_curves.report:findings", order=25),
    ReportSection("Over training", "treelens.methods.training_curves.report:items", order=25),
)
