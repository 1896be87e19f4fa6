"""What decides a probe's weights. The field names are stored in every record, so they never change."""

from dataclasses import dataclass

from treelens.core.input_format import InputFormat
from treelens.jobs.settings import TrainingSettings


@dataclass(frozen=True)
class ProbeSettings(TrainingSettings):
    """The config's keys, for one probe.

    Attributes:
        probe: Its architecture, `linear` or `bottleneck`.
        column: The tags that it reads, `upos` or `xpos`.
    """

    probe: str
    column: str
    seed: int
    epochs: int
    patience: int
    batch_size: int
    learning_rate: float
    beta: float
    input_format: InputFormat | None = None
