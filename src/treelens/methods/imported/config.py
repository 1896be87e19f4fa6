"""The config's `imported` section."""

from typing import Annotated, Literal

from pydantic import Field

from treelens.config.fields import CountOrAll, Section, Text
from treelens.config.sections import Decodings


class ImportedParameters(Section):
    """`axis` says what the first axis of a (channels, n, n) array counts."""

    axis: Literal["heads", "layers"] = "heads"


class ImportedSection(Decodings, ImportedParameters):
    name: Text
    files: Annotated[dict[Text, Text], Field(min_length=1)]
    sample: CountOrAll = None
