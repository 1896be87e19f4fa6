"""Its tables and its sections of the report."""

from treelens.core.columns import CHANNEL, CROSS_VALIDATED, LANGUAGE, MODEL_RUN, TESTED_RESULT
from treelens.core.table import Table, columns
from treelens.registry.method import Findings, ReportSection

MODEL_HEADS = MODEL_RUN + columns("text", "precision", "protocol")
"""What names one model's attention heads under one protocol."""

BEST_HEADS = Table(
    "best_heads",
    TESTED_RESULT + CROSS_VALIDATED,
    finish="treelens.methods.attention.tables:best_heads",
)
HEAD_CORRELATION = Table(
    "head_correlation",
    MODEL_HEADS + LANGUAGE + columns("text", "other_language", "relation") + columns("float", "spearman"),
    build="treelens.methods.attention.tables:relation_profiles",
    finish="treelens.methods.attention.tables:head_correlation",
)
HEAD_TRANSFER = Table(
    "head_transfer",
    MODEL_HEADS + columns("text", "chosen_on") + CHANNEL + LANGUAGE + columns("float", "uuas", "best"),
    build="treelens.methods.attention.tables:uuas_profiles",
    finish="treelens.methods.attention.tables:head_transfer",
)

TABLES = (BEST_HEADS, HEAD_CORRELATION, HEAD_TRANSFER)
REPORT = (
    Findings("treelens.methods.attention.report:findings", order=10),
    Findings("treelens.methods.attention.report_languages:findings", order=60),
    ReportSection("Attention", "treelens.methods.attention.report:items", order=10),
    ReportSection("Relations", "treelens.methods.attention.report_relations:items", order=15),
    ReportSection("Controls and comparisons", "treelens.methods.attention.report_controls:items", order=60),
    ReportSection("Across languages", "treelens.methods.attention.report_languages:items", order=70),
)
