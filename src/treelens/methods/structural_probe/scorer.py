"""Scores with a trained probe, from stored states or from the model itself."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace

from treelens.core.readings import Channel
from treelens.core.system import SELECTED, SystemId
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError
from treelens.methods.structural_probe import CONTROL_TASK
from treelens.methods.structural_probe.probe import load_probe
from treelens.methods.structural_probe.states import StatesReader
from treelens.models.devices.backend import Backend
from treelens.models.passes.states import StatesTrial
from treelens.scoring.guards import LearntFrom, check_same_input, check_same_model
from treelens.scoring.scorer import Scorer, ScorerSetup
from treelens.store.scores import Scored
from treelens.store.states import SentenceStates, StatesFile

_ADVICE = "train one with `treelens.train`, or with the config's `structural_probe` section, and give it as the probe"


class StructuralProbeScorer(Scorer):
    has_selection_set = True

    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        if setup.weights is None:
            raise TreelensError(f"method 'structural_probe' needs a probe: {_ADVICE}")
        self._probe, self._header = load_probe(setup.weights)
        check_same_model(setup, self._header, str(setup.weights), _ADVICE)
        self.learnt_from = LearntFrom(self._header.trained_on)
        self.channels = [Channel(layer) for layer in self._header.layers]
        self._source: StatesFile | StatesReader
        if setup.stored:
            self._source = StatesFile(setup.stored)
            self.fed = self._source.header.system.fed
        else:
            backend = Backend.select(setup.device, setup.precision, setup.model)
            trial = StatesTrial(setup.model, backend)
            self._source = StatesReader(
                trial, setup.input_format, setup.random_weights, setup.seed, self._header.layers
            )
            self.facts, self.fed = trial.facts(), self._source.aligner.fed
        check_same_input(str(setup.weights), self._header.fed, self.fed)

    def identify(self, system: SystemId) -> SystemId:
        return replace(
            system,
            probe=system.probe or (SELECTED if self._header.control_seed is None else CONTROL_TASK),
            data_mode=self.setup.data_mode,
            gold_trees=self._header.gold_trees,
            validated_layer=self._header.chosen_layer,
        )

    def _states(self, sentences: Sequence[Sentence]) -> Iterator[SentenceStates]:
        if isinstance(self._source, StatesFile):
            return map(self._source.read, (sentence.position for sentence in sentences))
        return self._source.read(sentences)

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        chosen = [sentence for sentence in sentences if sentence.position in wanted]
        for read in self._states(chosen):
            if read.states is None:
                yield read.about
            else:
                matrices, labelling = self._probe.predict(read.states)
                yield replace(read.about, matrices=matrices, labelling=labelling)
