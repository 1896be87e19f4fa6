"""A start for a method that learns to read a frozen model of transformers from gold trees."""

from abc import abstractmethod
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from treelens.core.system import PRETRAINED, SELECTED, FedInput, SystemId
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError, first_line
from treelens.scoring.guards import LearntFrom, check_same_input, check_same_model
from treelens.scoring.scorer import ScorerSetup
from treelens.scoring.transformer import TransformerScorer
from treelens.store.scores import Scored
from treelens.store.weights import load_weights

WEIGHTS_KIND = "plug_in_probe"
_ADVICE = "train one with `treelens.train`, or with the method's section of a config"


@dataclass(frozen=True)
class PlugInProbeHeader:
    """What is stored with its weights.

    Attributes:
        scorer: The name of the class that they were trained for.
        model, model_sha256, variant, seed: Whose states it reads.
        gold_trees: How many it learnt from.
        trained_on: The marks of those sentences, of the validation sentences, and of their translations.
    """

    scorer: str
    model: str
    model_sha256: list[str]
    fed: FedInput | None
    parameters: dict[str, Any]
    gold_trees: int
    trained_on: list[str]
    variant: str = PRETRAINED
    seed: int | None = None


class TrainedScorer(TransformerScorer):
    """Define `build`, `loss` and `matrices`. `probe` is what `build` gave, on the model's device. Only it trains.

    The sentences that it learnt from are kept out of its scores, and its weights are refused for another model.
    """

    has_selection_set = True

    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        self.model.requires_grad_(False)
        with torch.random.fork_rng([]):
            torch.manual_seed(setup.seed)
            self.probe: Any = self.build().to(self._backend.device).eval()
        self._header = self._load_probe() if setup.weights else None

    @abstractmethod
    def build(self) -> nn.Module:
        """The probe before training. Its random numbers are seeded."""

    @abstractmethod
    def loss(self, sentence: Sentence) -> Tensor:
        """One number, summed over the sentence's words. Its gold tree is in `sentence.heads`."""

    @property
    def parameters(self) -> dict[str, Any]:
        """The method's own keys, as they are stored."""
        return self.setup.parameters.model_dump(mode="json") if self.setup.parameters else {}

    def _load_probe(self) -> PlugInProbeHeader:
        assert self.setup.weights
        name, weights = str(self.setup.weights), load_weights(self.setup.weights, WEIGHTS_KIND)
        header = weights.header(PlugInProbeHeader)
        if header.scorer != type(self).__name__:
            raise TreelensError(f"{name} is a probe of {header.scorer}, not of {type(self).__name__}; {_ADVICE}")
        check_same_model(self.setup, header, name, _ADVICE)
        check_same_input(name, header.fed, self.fed)
        if other := [f"`{key}: {was}`" for key, was in header.parameters.items() if self.parameters.get(key) != was]:
            raise TreelensError(f"{name} was trained with {', '.join(other)}; give the same, or train it again")
        try:
            self.probe.load_state_dict(weights.tensors)
        except RuntimeError as error:
            raise TreelensError(f"{name} does not fit what `build` now gives ({first_line(error)})") from None
        self.learnt_from = LearntFrom(header.trained_on)
        return header

    def identify(self, system: SystemId) -> SystemId:
        gold_trees = self._header.gold_trees if self._header else None
        return replace(system, probe=system.probe or SELECTED, data_mode=self.setup.data_mode, gold_trees=gold_trees)

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        if self._header is None:
            raise TreelensError(f"this method needs a probe: {_ADVICE}")
        return super().score(sentences, wanted)
