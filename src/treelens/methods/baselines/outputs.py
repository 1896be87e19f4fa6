"""Their columns in the tables, and their line in the report."""

from treelens.core.table import Column, SystemColumn
from treelens.registry.method import Findings

RANDOM_COLUMN = SystemColumn(Column("random", "float"), "treelens.methods.baselines.tables:random_uuas", order=10)
LENGTH_MATCHED_COLUMN = SystemColumn(
    Column("length_matched", "float"), "treelens.methods.baselines.tables:length_matched_uuas", order=10
)
REPORT = (Findings("treelens.methods.baselines.report:findings", order=80),)
