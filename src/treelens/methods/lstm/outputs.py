"""What the report calls its models, and says of their training."""

from treelens.registry.method import TrainingNotes

MODEL_LABELS = {"lstm": "LSTM", "onlstm": "ON-LSTM", "onlstm_syd": "ON-LSTM-SYD"}
TRAINING_NOTES = TrainingNotes(
    summary="Perplexity is on the validation set, as are the distances' rank correlations with gold.",
    loss={"onlstm_syd": "ON-LSTM-SYD's training loss includes its ranking loss."},
)
