"""Its tables and its sections of the report."""

from treelens.core.columns import DECODING, LANGUAGE, MODEL_RUN, RESULT, SUBSET, UUAS_COUNTS
from treelens.core.table import Table, columns
from treelens.registry.method import Findings, ReportSection

FINETUNE = Table(
    "finetune",
    RESULT + UUAS_COUNTS + columns("float", "change"),
    "treelens.methods.finetune.tables:best_heads_with_change",
)
LAYERS = Table(
    "layers",
    LANGUAGE
    + MODEL_RUN
    + DECODING
    + SUBSET
    + columns("int32", "layer")
    + columns("float", "best", "mean", "best_change", "mean_change"),
    "treelens.methods.finetune.tables:layers",
)
PARSER = Table(
    "parser",
    LANGUAGE
    + MODEL_RUN
    + columns("text", "test_set", "note")
    + columns("int", "sentences", "skipped", "words", "heads_correct", "labels_correct")
    + columns("float", "uas", "las"),
    finish="treelens.methods.finetune.tables:parser",
)
PARSER_MEANS = Table(
    "parser_means",
    MODEL_RUN + columns("int", "languages") + columns("float", "uas", "las"),
    finish="treelens.methods.finetune.tables:parser_means",
)
TRIALS = Table(
    "trials",
    MODEL_RUN + columns("int", "steps", "sentences") + columns("float", "learning_rate", "validation_loss"),
)

TABLES = (FINETUNE, LAYERS, PARSER, PARSER_MEANS, TRIALS)
DETAIL_LABELS = {"held_out": "", "paper": "paper mode"}
REPORT = (
    Findings("treelens.methods.finetune.report:findings", order=20),
    ReportSection("Fine-tuning", "treelens.methods.finetune.report:items", order=20),
    ReportSection("Fine-tuning", "treelens.methods.finetune.report_trials:items", order=21),
)
