"""An encoder under the biaffine parser of Dozat and Manning (2017), and which of its tensors each variant trains."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional

from treelens.corpus.sentence import counted_relations
from treelens.errors import TreelensError
from treelens.models.devices.backend import Backend
from treelens.models.loading import library
from treelens.models.loading.checkpoint import Checkpoint
from treelens.models.loading.families import LAYOUTS, Layout
from treelens.models.passes.batching import padded
from treelens.models.text.alignment import Aligned
from treelens.training.data import Example

ARC_WIDTH = 500
LABEL_WIDTH = 100
DROPOUT = 0.1


def _dense(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LeakyReLU(0.1), nn.Dropout(DROPOUT))


def _with_bias(vectors: Tensor) -> Tensor:
    return functional.pad(vectors, (0, 1), value=1.0)


class Biaffine(nn.Module):
    """Scores arcs and their labels.

    In every method, `states` is (sentences, 1 + words, width), with the root first, and `sizes` has each sentence's
    number of words. `heads` is (sentences, words), and holds word ids, with 0 for the root.
    """

    def __init__(self, width: int, relations: Sequence[str]) -> None:
        super().__init__()
        self.relations = list(relations)
        self.arc_head = _dense(width, ARC_WIDTH)
        self.arc_dependent = _dense(width, ARC_WIDTH)
        self.label_head = _dense(width, LABEL_WIDTH)
        self.label_dependent = _dense(width, LABEL_WIDTH)
        self.arc = nn.Parameter(torch.zeros(ARC_WIDTH + 1, ARC_WIDTH))
        self.label = nn.Parameter(torch.zeros(LABEL_WIDTH + 1, len(relations), LABEL_WIDTH + 1))

    def arcs(self, states: Tensor, sizes: Tensor) -> Tensor:
        """(sentences, words, 1 + words) scores of [dependent, head]. Padding, and the word itself, cannot be a head."""
        scores: Tensor = _with_bias(self.arc_dependent(states[:, 1:])) @ self.arc @ self.arc_head(states).mT
        head_ids = torch.arange(states.shape[1], device=states.device)
        is_padding = head_ids > sizes[:, None, None]
        is_itself = head_ids == head_ids[1:, None]
        return scores.masked_fill(is_padding | is_itself, -torch.inf)

    def labels(self, states: Tensor, heads: Tensor) -> Tensor:
        """(sentences, words, relations) scores for the arcs from `heads`."""
        of_heads = _with_bias(self.label_head(states)).take_along_dim(heads[..., None], 1)
        of_dependents = _with_bias(self.label_dependent(states[:, 1:]))
        return (torch.einsum("swd,drh->swrh", of_dependents, self.label) * of_heads[:, :, None]).sum(-1)

    def loss(self, states: Tensor, sizes: Tensor, heads: Tensor, relations: Tensor) -> Tensor:
        """Cross-entropy on heads plus labels, summed over the words."""
        is_word = torch.arange(heads.shape[1], device=heads.device) < sizes[:, None]
        on_arcs = functional.cross_entropy(self.arcs(states, sizes)[is_word], heads[is_word], reduction="sum")
        on_labels = functional.cross_entropy(self.labels(states, heads)[is_word], relations[is_word], reduction="sum")
        return on_arcs + on_labels


_TRAINED_IN_EACH_LAYER = {
    "key": ["key"],
    "query": ["query"],
    "kq": ["key", "query"],
    "value": ["value"],
    "dense": ["attention_output", "expand", "contract"],
    "frozen": [],
}


def layout_of(checkpoint: Checkpoint) -> Layout:
    """An architecture whose components are unknown is an error."""
    model_type = checkpoint.config.get("model_type")
    if model_type not in LAYOUTS or checkpoint.config.get("is_decoder") or checkpoint.config.get("auto_map"):
        raise TreelensError(
            f"model '{checkpoint.name}' cannot be fine-tuned: the components of this '{model_type}' architecture "
            f"cannot be identified (the encoders {', '.join(LAYOUTS)} can)"
        )
    return LAYOUTS[model_type]


def freeze(encoder: nn.Module, layout: Layout, variant: str) -> None:
    """Leave gradients on for the variant's tensors alone. The pooler never trains: the parser does not read it."""
    if variant == "all":
        for name, parameter in encoder.named_parameters():
            parameter.requires_grad_(not name.startswith("pooler."))
        return
    encoder.requires_grad_(False)
    for layer, _ in enumerate(encoder.get_submodule(layout.layer).children()):
        for part in _TRAINED_IN_EACH_LAYER[variant]:
            encoder.get_submodule(layout.name(layer, part)).requires_grad_(True)


WEIGHTS_KIND = "parser"


@dataclass(frozen=True)
class ParserHeader:
    """What is stored with a fine-tuned model's weights.

    Attributes:
        relations: In the order of the parser's outputs.
        trained_on: The marks of the sentences that it learnt from.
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
        has_bfloat16 = backend.device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return Backend(backend.device, torch.bfloat16) if mixed_precision and has_bfloat16 else backend


class ParserModel(nn.Module):
    """An encoder under a parser, for training. Its labels are the relations in `examples`.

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
