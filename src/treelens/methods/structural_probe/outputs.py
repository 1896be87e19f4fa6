"""Its tables and its section of the report."""

from treelens.core.columns import RESULT, TRAINED, UUAS_COUNTS
from treelens.core.table import Table, columns
from treelens.registry.method import Findings, ReportSection

CORRELATIONS = Table(
    "correlations", columns("int", "position", "words") + columns("int32", "layer") + columns("float", "spearman")
)
"""Only in each system's own folder."""
PROBE_VALIDATION = Table(
    "probe_validation", TRAINED + columns("int32", "layer") + columns("int", "sentences", "correct", "total")
)
PROBE_LAYERS = Table(
    "probe_layers",
    RESULT + UUAS_COUNTS + columns("float", "distance_correlation") + columns("bool", "chosen"),
    "treelens.methods.structural_probe.tables:probe_layers",
)
TABLES = (PROBE_LAYERS, PROBE_VALIDATION)
REPORT = (
    Findings("treelens.methods.structural_probe.report:findings", order=32),
    ReportSection("Structural probes", "treelens.methods.structural_probe.report:items", order=42),
)
