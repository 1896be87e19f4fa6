"""What a transformer is fed beside a sentence's words: its spaces, a start token and a chat template."""

from dataclasses import asdict, dataclass

SPACINGS = ("text", "words")
AUTO, NO_TOKEN = "auto", "none"
MANY_UNKNOWN = 0.2
"""Above this share of words that a model does not know, its score is marked as meaning little."""


@dataclass(frozen=True)
class InputFormat:
    """As the user asks for it.

    Attributes:
        spacing: "text" for the sentence's own spaces, or "words" for each word alone after a space.
        start_token: For a left-to-right model: "auto", "none", or a token of its vocabulary.
        chat_template: Whether the sentence is the user's turn in the model's chat template.
    """

    spacing: str = "text"
    start_token: str = AUTO
    chat_template: bool = False

    def differences(self, other: "InputFormat") -> dict[str, str]:
        """Its keys that are not as in `other`, with their values as a config would have them."""
        return {
            key: str(value).lower() if isinstance(value, bool) else value
            for key, value in asdict(self).items()
            if value != getattr(other, key)
        }


@dataclass(frozen=True)
class FedInput:
    """What came of an `InputFormat` with one model, as the tables give it.

    Attributes:
        spacing: Always "words" if the tokenizer cannot see spaces, as WordPiece cannot.
        start_token: The token itself. A model that reads both ways has none, beside its usual special tokens.
    """

    spacing: str
    start_token: str | None
    chat_template: bool

    def as_format(self) -> InputFormat:
        """The keys that ask for it."""
        return InputFormat(self.spacing, self.start_token or NO_TOKEN, self.chat_template)
