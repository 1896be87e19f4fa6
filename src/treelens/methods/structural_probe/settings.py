"""What decides the stored states and a probe's weights. The field names are in every record, so they never change."""

from dataclasses import dataclass

from treelens.core.input_format import InputFormat
from treelens.core.selection import Selection
from treelens.core.system import SystemId
from treelens.jobs.settings import TrainingSettings


@dataclass(frozen=True)
class StatesSettings:
    """`system` says whose states they are. Without `layers` it is all of them, and likewise for `last_position`."""

    system: SystemId
    selection: Selection
    layers: tuple[int, ...] | None
    last_position: int | None
    input_format: InputFormat | None = None


@dataclass(frozen=True)
class StructuralProbeSettings(TrainingSettings):
    """It uses `gold_trees`, or else all, of each treebank's first `selection_positions` sentences."""

    selection_positions: int
    gold_trees: int | None
    seed: int
    rank: int
    epochs: int
    batch_size: int
    learning_rate: float
    dropout: float
