"""Takes hidden states out of a model of transformers as they are computed, and stops the model early."""

import inspect
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from treelens.errors import TreelensError
from treelens.models.attention_hooks import TRIAL_IDS


class _LastLayerRead(Exception):
    """Ends a forward pass that has nothing more to give."""


class _Call(NamedTuple):
    """Calls are counted, since some models run one module for every layer."""

    module: nn.Module
    number: int


class HookedStates:
    """A trial pass shows which call returns each layer's states, so no architecture needs to be known by name.

    They are transformers' `hidden_states`, the last of which follows any final normalisation. A model that reshapes
    them only once it has them all, as XLNet does, runs whole.
    """

    def __init__(self, body: nn.Module, name: str, device: torch.device) -> None:
        self._body = body
        self._name = name
        has_cache = "use_cache" in inspect.signature(body.forward).parameters
        self._arguments = {"use_cache": False} if has_cache else {}
        ids = torch.tensor(TRIAL_IDS, device=device)
        trial = self._all_layers(ids)
        self.full_depth = len(trial)
        self.width = trial[0].shape[2]
        other_ending = self._all_layers(torch.cat([ids[:, :-1], ids[:, :1]], 1))
        self.causal = torch.allclose(trial[-1][:, :-1], other_ending[-1][:, :-1], rtol=0, atol=1e-6)
        self._sources = self._trace(ids)

    @torch.inference_mode()
    def _run(self, ids: Tensor, **arguments: bool) -> Any:
        return self._body(input_ids=ids, attention_mask=torch.ones_like(ids), **self._arguments, **arguments)

    def _all_layers(self, ids: Tensor) -> list[Tensor]:
        _embeddings, *layers = getattr(self._run(ids, output_hidden_states=True), "hidden_states", None) or [None]
        if not layers or any(states.shape != (*ids.shape, layers[0].shape[-1]) for states in layers):
            raise TreelensError(f"model '{self._name}' does not expose a state of one width for each piece and layer")
        return layers

    def _watch(self, modules: Sequence[nn.Module], see: Callable[[_Call, Any], None]) -> ExitStack:
        """Until the result is closed, show `see` the first output of each call of these modules."""
        calls: Counter[nn.Module] = Counter()

        def hook(module: nn.Module, inputs: Any, output: Any) -> None:
            calls[module] += 1
            see(_Call(module, calls[module]), output[0] if type(output) is tuple and output else output)

        hooks = ExitStack()
        for module in dict.fromkeys(modules):
            hooks.enter_context(module.register_forward_hook(hook))
        return hooks

    def _trace(self, ids: Tensor) -> dict[int, _Call]:
        """By layer, the last call that returns its states, if they are not changed in place afterwards."""
        returned: dict[int, tuple[_Call, Tensor, Tensor]] = {}

        def note(call: _Call, output: Any) -> None:
            if isinstance(output, Tensor):
                returned[id(output)] = call, output, output.clone()

        with self._watch(list(self._body.modules()), note):
            layers = self._all_layers(ids)
        sources = {}
        for layer, states in enumerate(layers, 1):
            if id(states) in returned:
                call, _, as_returned = returned[id(states)]
                if torch.equal(states, as_returned):
                    sources[layer] = call
        return sources

    def _read(self, ids: Tensor, layers: Sequence[int]) -> list[Tensor]:
        if not all(layer in self._sources for layer in layers):
            every_layer = self._all_layers(ids)
            return [every_layer[layer - 1] for layer in layers]
        wanted = [self._sources[layer] for layer in layers]
        taken: dict[_Call, Tensor] = {}

        def take(call: _Call, output: Any) -> None:
            if call in wanted:
                taken[call] = output
            if call == wanted[-1]:
                raise _LastLayerRead

        with self._watch([call.module for call in wanted], take), suppress(_LastLayerRead):
            self._run(ids)
        return [taken[call] for call in wanted]

    def hidden_states(self, groups: Sequence[Tensor], layers: Sequence[int]) -> Tensor:
        """As `Encoder.hidden_states`."""
        return torch.cat([torch.stack(self._read(ids, layers)).flatten(1, 2) for ids in groups], 1)
