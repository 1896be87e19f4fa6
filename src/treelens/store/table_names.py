"""Which tables there are. Apart from their schemas, so that planning a run need not load Arrow."""

TABLES = (
    *("uuas", "systems", "best_heads", "relations", "offsets", "treebanks", "skipped"),
    *("cpmi", "perplexity", "perplexity_correlation", "arc_lengths", "agreement"),
    *("finetune", "layers", "parser", "parser_means", "loss", "training"),
    *("head_correlation", "head_transfer", "attention_against_cpmi", "excerpts"),
)
"""Those that span languages."""
EVALUATION_TABLES = ("uuas", "relations", "counts", "arc_lengths")
"""Each system's own."""
TRAINING_TABLES = ("loss", "training", "skipped")
"""Each trained model's own."""
