"""An encoder under a biaffine parser, for training, and what is stored with its weights."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from treelens.corpus.sentence import counted_relations
from treelens.methods.finetune.biaffine import Biaffine
from treelens.methods.finetune.variants import freeze, layout_of
from treelens.models import library
from treelens.models.alignment import Aligned
from treelens.models.backend import Backend
from treelens.models.batching import padded
from treelens.models.checkpoint import Checkpoint
from treelens.training.examples import Example

WEIGHTS_KIND = "parser"


@dataclass(frozen=True)
class ParserHeader:
    """What is stored with a fine-tuned model's weights.

    Attributes:
        relations: In the order of the parser's outputs.
        trained_on: The marks of the sentences that it learnt from. The first release stored none.
    """

    model: str
    variant: str
    data_mode: str | None
    seed: int
    relations: list[str]
    trained_on: list[str] = field(default_factory=list)


def pieces_to_read(aligned: Aligned) -> list[int]:
    """The places whose states the parser reads: the first special token for the root, and each word's first piece."""
    return [0, *(span.start for span in aligned.spans)]


def training_backend(device: str, mixed_precision: bool) -> Backend:
    """bfloat16 only where the hardware has it: emulated, it is slower than float32."""
    backend = Backend.select(device)
    if backend.device.type == "cuda":
        has_bfloat16 = torch.cuda.get_device_capability(backend.device)[0] >= 8
    else:
        has_bfloat16 = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return Backend(backend.device, torch.bfloat16) if mixed_precision and has_bfloat16 else backend


class ParserModel(nn.Module):
    """Its labels are the relations in `examples`.

    Its weights stay in float32. The backend's dtype is that of the encoder's matrix products.
    """

    def __init__(self, checkpoint: Checkpoint, variant: str, examples: Sequence[Example], backend: Backend) -> None:
        super().__init__()
        self._backend = backend
        self.encoder = library.load_model(checkpoint, "AutoModel")
        freeze(self.encoder, layout_of(checkpoint), variant)
        self.encoder.get_input_embeddings().sparse = True  # a step then updates only the rows that it used
        relations = {relation for example in examples for relation in counted_relations(example.sentence)}
        self.parser = Biaffine(self.encoder.config.hidden_size, sorted(relations))
        self._relation_ids = {relation: index for index, relation in enumerate(self.parser.relations)}
        self.to(backend.device).train()

    def _padded(self, rows: Iterable[Sequence[int]], value: int = 0) -> Tensor:
        return padded(rows, value, self._backend.device)

    def _word_states(self, inputs: Sequence[Aligned]) -> Tensor:
        """(sentences, 1 + words, width), with the root first."""
        ids = self._padded((aligned.ids for aligned in inputs), self.encoder.config.pad_token_id or 0)
        attention_mask = self._padded([1] * len(aligned.ids) for aligned in inputs)
        # Inside another autocast, as every job is, its cache would keep the weights of the first step for good.
        is_mixed = self._backend.dtype == torch.bfloat16
        with torch.autocast(self._backend.device.type, torch.bfloat16, enabled=is_mixed, cache_enabled=False):
            states: Tensor = self.encoder(input_ids=ids, attention_mask=attention_mask).last_hidden_state
        places = self._padded(pieces_to_read(aligned) for aligned in inputs)
        return states.float().take_along_dim(places[..., None], 1)

    def loss(self, batch: Sequence[Example]) -> Tensor:
        """Summed over the batch's words."""
        sentences = [example.sentence for example in batch]
        relation_ids = [[self._relation_ids[name] for name in counted_relations(sentence)] for sentence in sentences]
        return self.parser.loss(
            states=self._word_states([example.aligned for example in batch]),
            sizes=self._backend.tensor([len(sentence.words) for sentence in sentences]),
            heads=self._padded(sentence.heads for sentence in sentences),
            relations=self._padded(relation_ids),
        )
