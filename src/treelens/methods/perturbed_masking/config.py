"""The config's `perturbed_masking` section."""

from pydantic import NonNegativeInt, PositiveInt

from treelens.config.fields import CountOrAll, Languages, Models, Precision, ProtocolName, Several, Symmetrisation
from treelens.config.sections import DecodingKeys, InputKeys
from treelens.core.decoding import Decoding


class PerturbedMaskingSection(DecodingKeys, InputKeys):
    models: Models
    languages: Languages = None
    sample: CountOrAll = None
    after: NonNegativeInt = 0
    precision: Precision | None = None
    shard_sentences: PositiveInt = 50
    protocols: Several[ProtocolName] = ["ravishankar2021"]
    symmetrisations: Several[Symmetrisation] = ["sum"]

    def decodings(self) -> tuple[Decoding, ...]:
        return self.combined(self.symmetrisations)
