"""Its tables and its sections of the report, which take in every method with the trait "pmi"."""

from treelens.core.columns import CHANNEL, DECODING, INTERVAL, LANGUAGE, RESULT, SCORER, SENTENCE, SUBSET, TESTED_RESULT
from treelens.core.table import Column, Table, columns
from treelens.registry.method import Findings, ReportSection

ESTIMATE = columns("text", "method", "model", "probe") + columns("int", "context_words") + columns("text", "precision")
"""What tells two estimates of PMI apart in one language."""
_OTHER_ESTIMATE = tuple(Column(f"other_{column.name}", column.type) for column in ESTIMATE)

CPMI = Table(
    "cpmi",
    TESTED_RESULT + columns("float", "random", "length_matched"),
    finish="treelens.methods.cpmi.tables:pmi_systems",
)
PERPLEXITY = Table(
    "perplexity",
    RESULT + SENTENCE + columns("int", "words") + columns("float", "pseudo_perplexity", "uuas"),
    "treelens.methods.cpmi.tables:perplexity",
)
PERPLEXITY_CORRELATION = Table(
    "perplexity_correlation",
    RESULT + columns("int", "sentences") + columns("float", "pearson", "pearson_p", "spearman", "spearman_p"),
    "treelens.methods.cpmi.tables:perplexity_correlation",
)
AGREEMENT = Table(
    "agreement",
    LANGUAGE
    + DECODING
    + ESTIMATE
    + _OTHER_ESTIMATE
    + columns("int", "sentences", "shared", "union")
    + columns("float", "jaccard"),
    "treelens.methods.cpmi.tables:agreement",
)
ATTENTION_AGAINST_CPMI = Table(
    "attention_against_cpmi",
    columns("text", "language", "model")
    + columns("int", "context_words")
    + columns("text", "precision", "protocol", "subset")
    + columns("int", "sentences")
    + columns("float", "adjacent", "cpmi")
    + CHANNEL
    + columns("float", "attention", "cross_validated", "p"),
    "treelens.methods.cpmi.tables:attention_against_cpmi",
)
CPMI_MEANS = Table(
    "cpmi_means",
    SCORER
    + DECODING
    + SUBSET
    + columns("list[text]", "languages")
    + columns("int", "sentences")
    + columns("float", "uuas")
    + INTERVAL
    + columns("float", "adjacent", "margin", "margin_low", "margin_high")
    + columns("int", "above_adjacent"),
    build="treelens.methods.cpmi.means:by_sentence",
    finish="treelens.methods.cpmi.means:over_languages",
)

TABLES = (CPMI, CPMI_MEANS, PERPLEXITY, PERPLEXITY_CORRELATION, AGREEMENT, ATTENTION_AGAINST_CPMI)
REPORT = (
    Findings("treelens.methods.cpmi.report:findings", order=40),
    ReportSection("CPMI and its kin", "treelens.methods.cpmi.report:items", order=30),
    ReportSection("CPMI and its kin", "treelens.methods.cpmi.report_means:items", order=31),
    ReportSection("What their trees look like", "treelens.methods.cpmi.report_trees:items", order=35),
    ReportSection("Controls and comparisons", "treelens.methods.cpmi.report:against_attention", order=62),
)
