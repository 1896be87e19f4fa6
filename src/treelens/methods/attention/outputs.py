"""Its tables and its sections of the report."""

from treelens.core.columns import (
    ANNOTATION,
    CHANNEL,
    CROSS_VALIDATED,
    INTERVAL,
    LANGUAGE,
    MODEL_RUN,
    REFERENCE_BASELINE,
    SUBSET,
    SYSTEM,
    TESTED_RESULT,
)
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

_ARCS_FOUND = (
    columns("text", "relation", "direction")
    + CHANNEL
    + columns("int", "correct", "total")
    + columns("float", "accuracy")
)
DIRECTED_HEADS = Table("directed_heads", SYSTEM + SUBSET + _ARCS_FOUND)
"""Only in each system's own folder."""
DIRECTED = Table(
    "directed",
    SYSTEM
    + SUBSET
    + ANNOTATION
    + _ARCS_FOUND
    + INTERVAL
    + CROSS_VALIDATED
    + columns("int", "offset")
    + columns("float", "positional"),
    "treelens.methods.attention.tables_directed:directed",
    by_annotation=True,
)
ATTENTION_UAS = Table(
    "attention_uas",
    SYSTEM
    + SUBSET
    + ANNOTATION
    + columns("int", "sentences", "correct", "total")
    + columns("float", "uas")
    + INTERVAL
    + CROSS_VALIDATED
    + columns("float", "positional"),
    "treelens.methods.attention.tables_directed:attention_uas",
    by_annotation=True,
)
LIKE_FOR_LIKE = Table(
    "like_for_like",
    SYSTEM
    + SUBSET
    + CHANNEL
    + columns("text", "protocol")
    + columns("bool", "left_to_right")
    + columns("int", "sentences")
    + columns("float", "uuas")
    + INTERVAL
    + CROSS_VALIDATED
    + columns("float", "usual_uuas", REFERENCE_BASELINE),
    "treelens.methods.attention.tables_directed:like_for_like",
)
SINKS = Table("sinks", SYSTEM + SUBSET + CHANNEL + columns("float", "special_tokens", "first_word"))
TABLES = (BEST_HEADS, HEAD_CORRELATION, HEAD_TRANSFER, DIRECTED, ATTENTION_UAS, LIKE_FOR_LIKE, SINKS)
REPORT = (
    Findings("treelens.methods.attention.report:findings", order=10),
    Findings("treelens.methods.attention.report_languages:findings", order=60),
    ReportSection("Attention", "treelens.methods.attention.report:items", order=10),
    ReportSection("Relations", "treelens.methods.attention.report_relations:items", order=15),
    Findings("treelens.methods.attention.report_decoders:findings", order=11),
    ReportSection("Attention", "treelens.methods.attention.report_decoders:items", order=11),
    ReportSection("Direction", "treelens.methods.attention.report_directed:items", order=17),
    ReportSection("Controls and comparisons", "treelens.methods.attention.report_controls:items", order=60),
    ReportSection("Across languages", "treelens.methods.attention.report_languages:items", order=70),
)
