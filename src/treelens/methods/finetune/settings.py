"""What decides a fine-tuned model and its parses. The field names are stored in every record, so they never change."""

from dataclasses import dataclass, field

from treelens.core.input_format import InputFormat
from treelens.core.selection import Selection
from treelens.jobs.settings import TrainingSettings


@dataclass(frozen=True)
class FinetuneSettings(TrainingSettings):
    """The config's keys.

    Attributes:
        named: Has the variant, the data mode and the seed.
        split_seed: Decides what is held out.
        encoder_learning_rate: None stands for the best of the job's inputs `trial/RATE`.
    """

    split_seed: int
    epochs: int
    steps: int | None
    batch_size: int
    encoder_learning_rate: float | None
    parser_learning_rate: float
    max_gradient_norm: float
    mixed_precision: bool
    input_format: InputFormat | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class SnapshotSettings(FinetuneSettings):
    """The same training, which stops after `step`."""

    step: int


@dataclass(frozen=True)
class ParserId:
    """The columns that name a row of the `parser` table: one fine-tuned model, tested for one language."""

    language: str
    model: str
    variant: str
    data_mode: str
    seed: int


@dataclass(frozen=True)
class ParseSettings:
    system: ParserId
    selection: Selection
    precision: str
    input_format: InputFormat | None = None
