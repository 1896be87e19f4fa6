"""Each word's hidden states, from our own encoder where it applies and from transformers otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from treelens.models import survey
from treelens.models.alignment import Aligned
from treelens.models.batching import equal_lengths
from treelens.models.body import load_network, without_head
from treelens.models.checkpoint import Checkpoint
from treelens.models.encoder import Encoder
from treelens.models.state_hooks import HookedStates
from treelens.models.trial import Trial
from treelens.models.verdict import FastPath, Verdict


class StatesTrial(Trial):
    use = "hidden states"
    ways_to_read = (FastPath.HOOKS, FastPath.BATCHES)

    def survey(self, network: Any, verdict: Verdict) -> Verdict:
        layers, width = survey.state_layers(network, self.model.name, self.ids(1))
        return replace(verdict, layers=layers, width=width)

    def _reader(self, network: Any, verdict: Verdict) -> Encoder | HookedStates:
        return network if isinstance(network, Encoder) else HookedStates(network, self.model.name, verdict, self.ids(1))

    def measure(self, network: Any, verdict: Verdict) -> list[Tensor]:
        reader, groups = self._reader(network, verdict), equal_lengths(self.inputs, self.backend.device)
        every_layer = reader.hidden_states(groups, [layer.number for layer in verdict.layers])
        return [*every_layer, reader.states_by_layer(groups[:1], self.backend.tensor([1, 3]))]

    def load(self, changed: Mapping[str, Tensor] | None = None, depth: int | None = None) -> Encoder | HookedStates:
        """`changed` replaces some of the checkpoint's tensors. No layer after `depth` will be read."""
        verdict = self.verdict
        if isinstance(self.model, Checkpoint) and FastPath.OWN_ENCODER in verdict.passed:
            return Encoder(self.model, self.backend, changed, depth)
        return self._reader(without_head(load_network(self.model, self.backend, verdict, changed)), verdict)


class WordStatesModel:
    """A word's state is the mean of its pieces'.

    Args:
        changed: Replaces some of the checkpoint's tensors.
        layers: Which to read, counted from 1; by default, all. The model stops after the last of them.
    """

    def __init__(
        self,
        trial: StatesTrial,
        changed: Mapping[str, Tensor] | None = None,
        layers: Sequence[int] | None = None,
    ) -> None:
        self._backend = trial.backend
        self.layers = [layer.number for layer in trial.verdict.chosen_layers(trial.model.name, layers)]
        self.width = trial.verdict.width or 0
        self._reader = trial.load(changed, self.layers[-1])

    @torch.inference_mode()
    def states(self, batch: Sequence[Aligned]) -> list[Tensor]:
        """Each sentence's (layers, words, width) states, on the CPU. The batch comes in order of length."""
        pieces = self._reader.hidden_states(equal_lengths(batch, self._backend.device), self.layers).float().cpu()
        results = []
        for aligned, states in zip(batch, pieces.split([len(aligned.ids) for aligned in batch], 1), strict=True):
            piece_counts = torch.tensor([len(span) for span in aligned.spans])
            places = [place for span in aligned.spans for place in span]
            sums = torch.zeros(len(self.layers), len(piece_counts), self.width)
            sums.index_add_(1, torch.repeat_interleave(piece_counts), states[:, places])
            results.append(sums / piece_counts[:, None])
        return results
