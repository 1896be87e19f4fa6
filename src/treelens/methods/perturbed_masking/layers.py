"""Every layer's states at the hidden pieces, from our own encoder where it applies, or else from transformers."""

import torch
from torch import Tensor

from treelens.errors import TreelensError
from treelens.models.backend import Backend
from treelens.models.body import load_body
from treelens.models.encoder import Encoder, fits_encoder
from treelens.models.model import Model
from treelens.models.predictors import Passes


class MaskedLayers:
    """The model without its head. `mask` is the id of the piece that stands for each hidden one."""

    def __init__(self, model: Model, backend: Backend, mask: int) -> None:
        self._name, self._mask = model.name, mask
        self._network = Encoder(model, backend) if fits_encoder(model) else load_body(model, backend, None)

    def read(self, group: Passes) -> Tensor:
        """(targets, layers, width). The embeddings are no layer."""
        ids = torch.where(group.hidden, self._mask, group.ids)
        length = ids.shape[1]
        if isinstance(self._network, Encoder):
            return self._network.states_by_layer([ids], group.passes * length + group.places)
        outputs = self._network(input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True)
        layers = (outputs.hidden_states or ())[1:]
        if not layers or any(states.shape[0] != len(ids) or states.shape[1] < length for states in layers):
            raise TreelensError(f"model '{self._name}' does not give a state for each piece at each layer")
        return torch.stack([states[group.passes, group.places] for states in layers], 1)
