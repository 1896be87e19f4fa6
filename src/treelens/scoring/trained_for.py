"""Keeps a read-out that was trained on one model's weights from being used on another's, or on other input."""

from typing import Protocol

from treelens.core.input_format import AUTO, FedInput
from treelens.core.system import RANDOM_WEIGHTS
from treelens.errors import TreelensError
from treelens.scoring.scorer import ScorerSetup


class TrainedFor(Protocol):
    """What its file says of that model. Only random weights have a seed."""

    @property
    def model(self) -> str | None: ...
    @property
    def variant(self) -> str: ...
    @property
    def seed(self) -> int | None: ...
    @property
    def model_sha256(self) -> list[str]: ...


def check_same_model(setup: ScorerSetup, header: TrainedFor, name: str, advice: str) -> None:
    """`name` is what the error calls the read-out, and `advice` says how to get the right one."""
    seed = setup.seed if setup.variant == RANDOM_WEIGHTS else None
    if (setup.checkpoint.weights_sha256(), setup.variant, seed) != (header.model_sha256, header.variant, header.seed):
        raise TreelensError(
            f"{name} is for the {header.variant} weights of {header.model}. For '{setup.checkpoint.name}', {advice}"
        )


def check_same_input(name: str, trained_with: FedInput | None, fed: FedInput | None) -> None:
    """A read-out that does not say how its model was fed is from a release that tokenised each word alone."""
    if fed is None:
        return
    trained_with = trained_with or FedInput("words", AUTO, chat_template=False)
    needed = trained_with.as_format().differences(fed.as_format())
    if AUTO in (trained_with.start_token, fed.start_token):  # that release did not note which
        needed.pop("start_token", None)
    if needed:
        keys = ", ".join(f"`{key}: {value}`" for key, value in needed.items())
        raise TreelensError(f"{name} was trained with {keys}; give the same, or train it again")
