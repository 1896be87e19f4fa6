"""One thin adapter for each family: given which pieces are hidden, the log probability of some true pieces."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from treelens.errors import TreelensError
from treelens.models import library
from treelens.models.alignment import Aligned
from treelens.models.backend import Backend
from treelens.models.batching import equal_lengths
from treelens.models.checkpoint import Checkpoint
from treelens.models.encoder import Encoder, is_tuned
from treelens.models.families import family
from treelens.models.linear import Linear, accelerate


class Predictor(ABC):
    """`ids` is (length,), `hidden` is (passes, length), and target t is piece `places[t]` in pass `passes[t]`."""

    def __init__(self, backend: Backend, mask: int) -> None:
        self._backend, self._mask = backend, mask

    @abstractmethod
    def states(self, ids: Tensor, hidden: Tensor, passes: Tensor, places: Tensor) -> Tensor:
        """Run the passes, and return the last layer's state at each target."""

    def unmasked(self, batch: Sequence[Aligned]) -> list[Tensor]:
        """Each sentence's states at its words' pieces, with nothing hidden."""
        found = []
        for aligned in batch:
            ids = self._backend.tensor(aligned.ids)
            places = torch.arange(aligned.bounds[0], aligned.bounds[-1], device=ids.device)
            found.append(self.states(ids, torch.zeros_like(ids[None], dtype=torch.bool), 0 * places, places))
        return found

    @abstractmethod
    def read(self, ids: Tensor, hidden: Tensor, passes: Tensor, places: Tensor) -> Tensor:
        """Run the passes, and return a row for each target that `log_probabilities` can finish."""

    def log_probabilities(self, rows: Tensor, true_ids: Tensor) -> Tensor:
        """The rest of the work, for the rows of many batches at once."""
        return rows


class TunedMasked(Predictor):
    """BERT, DistilBERT, RoBERTa and XLM-R. The vocabulary head is read once a sentence, not once a batch."""

    _SLICE = 4096

    def __init__(self, checkpoint: Checkpoint, backend: Backend, mask: int) -> None:
        super().__init__(backend, mask)
        self._encoder = encoder = Encoder(checkpoint, backend)
        dense, norm, output = encoder.layout.head
        tensors = encoder.tensors
        tied = checkpoint.config.get("tie_word_embeddings", True)
        shared_bias = output.removesuffix(".decoder") + ".bias"
        table = tensors.get(f"{output}.weight", tensors["embeddings.word_embeddings.weight"] if tied else None)
        bias = tensors.get(f"{output}.bias", tensors.get(shared_bias))
        if table is None or bias is None or f"{dense}.weight" not in tensors:
            raise TreelensError(f"model '{checkpoint.name}' lacks its language-model head ({dense} or {output})")
        exact = Backend(backend.device, torch.float32)  # CPMI is a small difference of two logits
        self._dense = Linear(encoder.tensor(f"{dense}.weight"), encoder.tensor(f"{dense}.bias"), exact, gelu=True)
        self._norm = encoder.norm(norm)
        slices = zip(table.split(self._SLICE), bias.split(self._SLICE), strict=True)
        self._vocabulary = [Linear(weights, biases, exact) for weights, biases in slices]

    def states(self, ids: Tensor, hidden: Tensor, passes: Tensor, places: Tensor) -> Tensor:
        return self._encoder.states([torch.where(hidden, self._mask, ids)], passes * len(ids) + places)

    read = states

    def unmasked(self, batch: Sequence[Aligned]) -> list[Tensor]:
        lengths, device = [len(aligned.ids) for aligned in batch], self._backend.device
        states = self._encoder.states(equal_lengths(batch, device), torch.arange(sum(lengths), device=device))
        return [own[each.bounds[0] : each.bounds[-1]] for own, each in zip(states.split(lengths), batch, strict=True)]

    def log_probabilities(self, rows: Tensor, true_ids: Tensor) -> Tensor:
        results = []
        for states, truth in zip(rows.split(1024), true_ids.split(1024), strict=True):
            states = self._norm(self._dense(states))
            true_logits, totals = torch.zeros_like(states[:, 0]), []
            for index, part in enumerate(self._vocabulary):
                logits = part(states)
                here = truth // self._SLICE == index
                true_logits[here] = logits[here.nonzero()[:, 0], truth[here] % self._SLICE]
                totals.append(logits.logsumexp(1))
            results.append(true_logits - torch.stack(totals).logsumexp(0))
        return torch.cat(results)


class Masked(Predictor):
    """Any masked model of transformers, XLM among them. Subclasses change only what the model is given."""

    auto_class = "AutoModelForMaskedLM"

    def __init__(self, checkpoint: Checkpoint, backend: Backend, mask: int) -> None:
        super().__init__(backend, mask)
        self._name = checkpoint.name
        self._model = library.load_model(checkpoint, self.auto_class)
        accelerate(self._model, backend)
        self._model.to(backend.device)

    def _inputs(self, ids: Tensor, hidden: Tensor, passes: Tensor, places: Tensor) -> tuple[dict[str, Any], Tensor]:
        """The model's arguments, and for each target the place in its pass's output that predicts it."""
        return {"input_ids": torch.where(hidden, self._mask, ids), "attention_mask": (hidden | True).long()}, places

    def states(self, ids: Tensor, hidden: Tensor, passes: Tensor, places: Tensor) -> Tensor:
        arguments, outputs_at = self._inputs(ids, hidden, passes, places)
        states: Tensor = self._model.base_model(**arguments).last_hidden_state
        return states[passes, outputs_at]

    def read(self, ids: Tensor, hidden: Tensor, passes: Tensor, places: Tensor) -> Tensor:
        arguments, outputs_at = self._inputs(ids, hidden, passes, places)
        # The vocabulary head costs as much as the rest of the model, so it is shown the targets alone.
        head = self._model.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, states: (states[0][passes, outputs_at][None],)):
            logits: Tensor = self._model(**arguments).logits
        if logits.shape[:2] != (1, len(places)):
            raise TreelensError(f"model '{self._name}' does not predict through its output embeddings")
        return logits[0].gather(1, ids[places, None])[:, 0] - logits[0].logsumexp(1)


class Bart(Masked):
    auto_class = "AutoModelForSeq2SeqLM"

    def _inputs(self, ids: Tensor, hidden: Tensor, passes: Tensor, places: Tensor) -> tuple[dict[str, Any], Tensor]:
        arguments, _ = super()._inputs(ids, hidden, passes, places)
        shifted = arguments["input_ids"].roll(1, dims=1)
        shifted[:, 0] = self._model.config.decoder_start_token_id
        # The decoder reads left to right, so nothing after the last target matters to it.
        return {**arguments, "decoder_input_ids": shifted[:, : int(places.max()) + 1], "use_cache": False}, places


class XLNet(Masked):
    auto_class = "AutoModelForCausalLM"

    def _inputs(self, ids: Tensor, hidden: Tensor, passes: Tensor, places: Tensor) -> tuple[dict[str, Any], Tensor]:
        count, length = hidden.shape
        slots = torch.arange(len(passes), device=passes.device) - torch.searchsorted(passes, passes)
        mapping = torch.zeros(count, int(slots.max()) + 1, length, device=ids.device)
        mapping[passes, slots, places] = 1
        unseen = hidden[:, None, :].expand(count, length, length).float()
        return {
            "input_ids": ids.repeat(count, 1),
            "perm_mask": unseen,
            "target_mapping": mapping,
            "use_mems": False,
        }, slots


class Causal(Masked):
    """The attention mask alone would leak the previous piece, at whose place the prediction is read."""

    auto_class = "AutoModelForCausalLM"

    def __init__(self, checkpoint: Checkpoint, backend: Backend, mask: int) -> None:
        super().__init__(checkpoint, backend, mask)
        self._embed = self._model.get_input_embeddings()
        with torch.inference_mode():  # through the module, since some scale their table's rows
            self._mean = self._embed(torch.arange(len(self._embed.weight), device=backend.device)).mean(0)

    def _inputs(self, ids: Tensor, hidden: Tensor, passes: Tensor, places: Tensor) -> tuple[dict[str, Any], Tensor]:
        return {
            "inputs_embeds": torch.where(hidden[..., None], self._mean, self._embed(ids)),
            "attention_mask": (~hidden).long(),
            "position_ids": torch.arange(len(ids), device=ids.device).expand_as(hidden),
            "use_cache": False,
        }, places - 1


def load_predictor(checkpoint: Checkpoint, backend: Backend, mask: int | None) -> Predictor:
    kind = family(checkpoint)
    if mask is None and kind in ("masked", "bart"):
        raise TreelensError(f"model '{checkpoint.name}' has no mask token")
    if is_tuned(checkpoint):
        return TunedMasked(checkpoint, backend, mask or 0)
    return {"masked": Masked, "bart": Bart, "xlnet": XLNet, "causal": Causal}[kind](checkpoint, backend, mask or 0)
