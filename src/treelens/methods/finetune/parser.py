"""An encoder under a biaffine parser, for training."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from treelens.corpus.sentence import Sentence, universal
from treelens.models import library
from treelens.models.alignment import Aligned
from treelens.models.backend import Backend
from treelens.models.batching import padded
from treelens.models.checkpoint import Checkpoint
from treelens.training.biaffine import Biaffine
from treelens.training.variants import freeze, layout_of


@dataclass(frozen=True)
class Example:
    sentence: Sentence
    aligned: Aligned


def read_places(aligned: Aligned) -> list[int]:
    """The pieces that the parser reads: the first special token for the root, and each word's first piece."""
    return [0, *aligned.bounds[:-1]]


def mixed_backend(device: str, mixed_precision: bool) -> Backend:
    """bfloat16 only where the hardware has it: emulated, it is slower than float32."""
    backend = Backend.select(device)
    if backend.device.type == "cuda":
        native = torch.cuda.get_device_capability(backend.device)[0] >= 8
    else:
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return Backend(backend.device, torch.bfloat16) if mixed_precision and native else backend


class ParserModel(nn.Module):
    """Its weights stay in float32. The backend's dtype is that of the encoder's matrix products."""

    def __init__(self, checkpoint: Checkpoint, variant: str, examples: Sequence[Example], backend: Backend) -> None:
        super().__init__()
        self._backend, layout = backend, layout_of(checkpoint)
        self.encoder = library.load_model(checkpoint, "AutoModel")
        freeze(self.encoder, layout, variant)
        self.encoder.get_input_embeddings().sparse = True
        relations = {universal(relation) for example in examples for relation in example.sentence.relations}
        self.parser = Biaffine(self.encoder.config.hidden_size, sorted(relations))
        self._label = {relation: index for index, relation in enumerate(self.parser.relations)}
        self.to(backend.device).train()

    def _padded(self, rows: Iterable[Sequence[int]], value: int = 0) -> Tensor:
        return padded(rows, value, self._backend.device)

    def loss(self, batch: Sequence[Example]) -> Tensor:
        backend, sentences = self._backend, [example.sentence for example in batch]
        ids = self._padded((example.aligned.ids for example in batch), self.encoder.config.pad_token_id or 0)
        visible = self._padded([1] * len(example.aligned.ids) for example in batch)
        with torch.autocast(backend.device.type, torch.bfloat16, enabled=backend.dtype == torch.bfloat16):
            states = self.encoder(input_ids=ids, attention_mask=visible).last_hidden_state
        places = self._padded(read_places(example.aligned) for example in batch)
        return self.parser.loss(
            states.float().take_along_dim(places[..., None], 1),
            backend.tensor([len(sentence.words) for sentence in sentences]),
            self._padded(sentence.heads for sentence in sentences),
            self._padded([self._label[universal(name)] for name in sentence.relations] for sentence in sentences),
        )
