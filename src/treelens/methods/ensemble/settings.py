"""What decides an ensemble's weights. The field names are stored in every record, so they never change."""

from dataclasses import dataclass

from treelens.jobs.settings import TrainingSettings


@dataclass(frozen=True)
class EnsembleSettings(TrainingSettings):
    """It learns from `gold_trees`, or else all, of each treebank's first `selection_positions` sentences."""

    selection_positions: int
    gold_trees: int | None
    seed: int
    epochs: int
    batch_size: int
    learning_rate: float
