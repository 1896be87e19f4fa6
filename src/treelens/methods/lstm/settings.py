"""What decides a language model's weights. The field names are stored in every record, so they never change."""

from dataclasses import dataclass

from treelens.jobs.settings import TrainingSettings


@dataclass(frozen=True)
class LstmSettings(TrainingSettings):
    """The config's keys. `named.model` is the architecture, and `vocabulary` the most words that it may know."""

    seed: int
    lowercase: bool
    min_count: int
    vocabulary: int
    embedding_size: int
    hidden_size: int
    layers: int
    chunk_size: int
    dropout: float
    mask_rate: float
    distance_weight: float
    epochs: int
    patience: int
    batch_size: int
    learning_rate: float
