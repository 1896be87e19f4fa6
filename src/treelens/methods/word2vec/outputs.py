"""What the report calls its model, and says of its training."""

from treelens.registry.method import TrainingNotes

MODEL_LABELS = {"word2vec": "Word2Vec"}
TRAINING_NOTES = TrainingNotes(step="Epoch")
