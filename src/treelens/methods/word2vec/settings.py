"""What decides trained vectors. The field names are stored in every record, so they never change."""

from dataclasses import dataclass

from treelens.jobs.settings import TrainingSettings


@dataclass(frozen=True)
class Word2VecSettings(TrainingSettings):
    seed: int
    lowercase: bool
    min_count: int
    embedding_size: int
    epochs: int
    window: int
    negative: int
    workers: int
    subsampling: float = 1e-3
    corpus_share: float = 1.0
