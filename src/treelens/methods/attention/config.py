"""The config's `attention` section."""

from typing import Literal

from treelens.config.fields import CountOrAll, DecoderName, Languages, Models, ProtocolName, Section, Several
from treelens.core.decoding import Decoding, every_decoding


class AttentionSection(Section):
    models: Models
    languages: Languages = None
    sample: CountOrAll = None
    weights: Several[Literal["pretrained", "random"]] = ["pretrained"]
    prefix_alignment: bool = False
    protocols: Several[ProtocolName] = ["ravishankar2021"]
    decoders: Several[DecoderName] = ["mst"]

    def decodings(self) -> tuple[Decoding, ...]:
        return every_decoding(self.protocols, self.decoders)
