"""One folder for each method. Its `__init__` lists its declarations in `DECLARED`, and imports no numerical library."""

BUILT_IN = (
    "attention",
    "layer_attention",
    "weighted_attention",
    "cpmi",
    "pos_cpmi",
    "perturbed_masking",
    "finetune",
    "word2vec",
    "lstm",
    "ensemble",
    "structural_probe",
    "imported",
    "training_curves",
    "all_methods",
    "baselines",
)
"""In the order that their sections are planned, which is that of their rows in the tables."""
