"""The config's `cpmi` section."""

from pydantic import NonNegativeInt, PositiveInt

from treelens.config.fields import Models, Precision
from treelens.config.sections import InputKeys, PmiSection


class CpmiSection(PmiSection, InputKeys):
    models: Models
    after: NonNegativeInt = 0
    context_words: NonNegativeInt = 0
    precision: Precision | None = None
    shard_sentences: PositiveInt = 50
