"""Its columns in the tables, and its section of the report."""

from treelens.core.table import Column, SystemColumn
from treelens.registry.method import Findings, ReportSection

SYSTEM_COLUMNS = (
    SystemColumn(Column("best_head", "float"), "treelens.methods.ensemble.tables:best_head", order=20),
    SystemColumn(Column("gold_trees", "int"), "treelens.methods.ensemble.tables:gold_trees", order=20),
)
DETAIL_LABELS = {"selected": "", "overlap": "on its selection set"}
REPORT = (
    Findings("treelens.methods.ensemble.report:findings", order=30),
    ReportSection("Ensembles", "treelens.methods.ensemble.report:items", order=40),
)
