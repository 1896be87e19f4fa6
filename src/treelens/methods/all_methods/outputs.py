"""Its tables and its section of the report."""

from treelens.core.columns import (
    CHANNEL,
    CROSS_VALIDATED,
    INTERVAL,
    LANGUAGE,
    PROCEDURE,
    REFERENCE_BASELINE,
    SCORER,
    SYSTEM,
)
from treelens.core.table import Column, Table, columns
from treelens.registry.method import ReportSection

COST = columns("float", "seconds_per_sentence", "training_seconds") + columns("text", "device")
"""They are measured, so they alone differ between two runs of one study."""
ALL_METHODS = Table(
    "all_methods",
    SYSTEM
    + CHANNEL
    + PROCEDURE
    + columns("int", "sentences", "correct", "total")
    + columns("float", "uuas", "long_uuas", REFERENCE_BASELINE, "uas", "las")
    + columns("text", "uas_root")
    + INTERVAL
    + CROSS_VALIDATED
    + columns("int", "gold_trees")
    + COST
    + columns("text", "note"),
    "treelens.methods.all_methods.tables:all_methods",
)
METHOD_AGREEMENT = Table(
    "method_agreement",
    LANGUAGE
    + SCORER
    + tuple(Column(f"other_{column.name}", column.type) for column in SCORER)
    + columns("text", "protocol")
    + columns("int", "sentences", "shared", "edges")
    + columns("float", "agreement"),
    "treelens.methods.all_methods.tables:method_agreement",
)
TABLES = (ALL_METHODS, METHOD_AGREEMENT)
REPORT = (ReportSection("All methods", "treelens.methods.all_methods.report:items", order=5),)
