"""The tables that span languages. Apart from their schemas, so that planning a run need not load Arrow."""

TABLES = (
    *("uuas", "best_heads", "relations", "offsets", "treebanks", "skipped"),
    *("cpmi", "perplexity", "perplexity_correlation", "arc_lengths", "agreement"),
    *("finetune", "layers", "parser", "parser_means", "loss"),
)
