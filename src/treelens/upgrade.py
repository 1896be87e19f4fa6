"""What releases up to 0.2 fed a model, and which of their results a model's trial would have refused or changed.

They tokenised each word alone, and knew a model by its config. Their records have no `input_format`.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from treelens import __version__
from treelens.core.input_format import AUTO, FedInput
from treelens.core.system import SystemId
from treelens.errors import TreelensError
from treelens.jobs.pins import parts_among
from treelens.models import sizes
from treelens.models.checkpoint import Checkpoint, from_parts
from treelens.models.framing import usual_frame
from treelens.models.mismatch import check_scales_are_used
from treelens.models.tokenizer import as_transformers_loads_it, loses_case_by_default
from treelens.registry.methods import METHODS
from treelens.runtime import cache_folder
from treelens.store.files import digest, read_note, write_note

Sources = Sequence[Mapping[str, Any]]

# With these, the releases give what today's code gives under `spacing: words`.
ENCODERS = (
    *("bert", "distilbert", "roberta", "xlm-roberta", "camembert", "electra", "albert", "deberta", "deberta-v2"),
    *("modernbert", "mpnet", "mobilebert", "convbert", "ernie", "megatron-bert", "roformer", "layoutlm", "rembert"),
    *("bart", "t5", "xlm", "xlnet"),
)
LEFT_TO_RIGHT = (
    "gpt2",
    "gpt_neox",
    "llama",
    "mistral",
    "qwen2",
    "qwen3",
    "opt",
    "olmo",
    "olmo2",
    "phi",
    "phi3",
    "bloom",
)
_CHANGE_HOW_IT_RUNS = ("quantization_config", "auto_map", "is_decoder", "causal", "use_bidirectional_attention")
_LAYER_NUMBER = re.compile(r"\b(?:layers?|h|block)\.(\d+)\.")


def checkpoint_behind(sources: Sources) -> Checkpoint | None:
    """The model among a record's sources, if its files are on this machine and unchanged."""
    parts = parts_among(sources)
    try:
        return from_parts(parts) if parts else None
    except TreelensError:
        return None


def noted(question: Sequence[Any], sources: Sources, answer: Callable[[], Any]) -> Any:
    """An answer about a model, kept in the cache, since finding it may take importing transformers."""
    note = cache_folder("upgrades") / digest([question, [part.files for part in parts_among(sources)], __version__])
    if (stored := read_note(note)) is None:
        stored = json.dumps(answer())
        write_note(note, stored)
    return json.loads(stored)


def is_encoder(checkpoint: Checkpoint) -> bool:
    """Whether it is sure to read both ways."""
    config = checkpoint.config
    return config.get("model_type") in ENCODERS and not any(config.get(key) for key in _CHANGE_HOW_IT_RUNS)


def _tensor_names(checkpoint: Checkpoint) -> list[str]:
    names: list[str] = []
    for file in checkpoint.weight_files():
        if file.suffix == ".safetensors":
            from safetensors import safe_open

            with safe_open(file, "np") as tensors:
                names += tensors.keys()
        else:
            import torch

            names += torch.load(file, map_location="meta", weights_only=True)
    return names


def known_fault(checkpoint: Checkpoint) -> str | None:
    """Why a release's results for this model may be wrong."""
    config = checkpoint.config
    is_usual = not any(config.get(key) for key in _CHANGE_HOW_IT_RUNS) and config.get("is_causal") is not False
    if config.get("model_type") not in (*ENCODERS, *LEFT_TO_RIGHT) or not is_usual:
        return "the release that scored it did not check this kind of model against transformers"
    names = _tensor_names(checkpoint)
    try:
        check_scales_are_used(checkpoint.name, names)
    except TreelensError:
        return "its weights were read without their scales"
    stored_depth = 1 + max((int(found[1]) for name in names if (found := _LAYER_NUMBER.search(name))), default=-1)
    stated_depth = max(sizes.depth(config), sizes.decoder_depth(config))
    if 0 < stated_depth < stored_depth and not checkpoint.allow_unused_weights:
        return "its config.json leaves out some of its layers"
    if loses_case_by_default(checkpoint, as_transformers_loads_it(checkpoint)):
        return "its text was lower-cased, though its vocabulary is cased"
    return None


def released_input(checkpoint: Checkpoint, method_name: str | None) -> FedInput:
    """Where a tokenizer adds no start token, the built-in methods took its own, and a plug-in's got none."""
    if checkpoint.config.get("model_type") not in LEFT_TO_RIGHT:
        return FedInput("words", None, chat_template=False)
    tokenizer = as_transformers_loads_it(checkpoint)
    if added := usual_frame(tokenizer).start:
        return FedInput("words", tokenizer.token_of(added[0]), chat_template=False)
    return FedInput("words", None if method_name in METHODS.declared_in else tokenizer.start, chat_template=False)


def with_start_token(system: SystemId, sources: Sources) -> SystemId:
    """A release's header does not name it. It stays unknown if the model has left this machine."""
    if system.start_token != AUTO:
        return system
    checkpoint, token = checkpoint_behind(sources), None
    if checkpoint:
        question = ["start token", system.method]
        token = noted(question, sources, lambda: released_input(checkpoint, system.method).start_token)
    return replace(system, start_token=token)
