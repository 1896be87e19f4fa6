"""The groups of columns that tables are made of. `treelens.core.table.names` gives a group's names."""

from treelens.core.table import columns

REFERENCE_BASELINE = "adjacent"
"""The method that every system is tested against, and the column that holds its UUAS."""

LANGUAGE = columns("text", "language")
SUBSET = columns("text", "subset")
ANNOTATION = columns("text", "annotation")
"""The name of a further gold annotation. It is null for the treebank's own."""
SENTENCE = columns("int", "position") + columns("text", "sent_id")

SCORER = (
    columns("text", "method", "model", "variant", "probe", "data_mode")
    + columns("int", "seed", "context_words")
    + columns("text", "precision")
)
"""What one system's rows share in all its languages."""
SYSTEM = LANGUAGE + SCORER

MODEL_RUN = columns("text", "model", "variant", "data_mode") + columns("int", "seed")
"""A model's weights: as published, random, or from one run of training."""
TRAINED = columns("text", "method") + MODEL_RUN + columns("text", "probe")
"""Anything that was trained."""

CHANNEL = columns("int32", "layer", "head")
PROCEDURE = (
    columns("text", "protocol", "decoder", "symmetrisation")
    + columns("bool", "absolute")
    + columns("text", "direction", "root")
)
"""What is done to a matrix to get a tree."""
DECODING = PROCEDURE + columns("bool", "headline")
READING = CHANNEL + DECODING

RESULT = SYSTEM + READING + SUBSET + ANNOTATION
"""What names a figure: one system, read one way, on one set of sentences, against one annotation."""
MODEL_INPUT = (
    columns("text", "spacing", "start_token") + columns("bool", "chat_template") + columns("float", "unknown_share")
)
"""What a system's model was fed, and how much of that it did not know."""
UUAS_COUNTS = (
    columns("int", "sentences", "skipped", "correct", "total")
    + columns("float", "uuas", "sentence_mean")
    + columns("int", "long_correct", "long_total")
    + columns("float", "long_uuas", "first_word_hub")
    + columns("int", "uas_correct", "uas_total")
    + columns("float", "uas", "uas_without_root", "las", "left_branching", "right_branching")
    + MODEL_INPUT
)
INTERVAL = columns("float", "low", "high")
TESTED_RESULT = RESULT + UUAS_COUNTS + INTERVAL + columns("float", REFERENCE_BASELINE, "p", "p_adjusted")
"""A figure with its interval, and its test against the reference baseline."""
CROSS_VALIDATED = columns("float", "cross_validated")
