"""Merges a PEFT adapter into a model, so that all later code sees a plain one. Imports no torch at the top."""

import re
from collections.abc import Collection
from importlib.util import find_spec
from typing import Any

from treelens.errors import TreelensError
from treelens.models.loading.checkpoint import Checkpoint


def require_peft(checkpoint: Checkpoint) -> None:
    if find_spec("peft") is None:
        raise TreelensError(f"model '{checkpoint.name}' has an adapter, which needs: pip install 'treelens[peft]'")


def check_supported(name: str, settings: Any) -> None:
    """Refuse the adapters that work by changing a model's input, or that need more input than the text."""
    kind = settings.peft_type.value
    if getattr(settings, "alora_invocation_tokens", None):
        kind = "ALORA"
    if settings.is_prompt_learning or kind in ("ADAPTION_PROMPT", "ALORA", "POLY", "XLORA"):
        raise TreelensError(
            f"model '{name}' has an adapter of type {kind}; only those that just change weights, such as LoRA, are read"
        )


def _is_in_body(model: Any, key: str) -> bool:
    """Whether a tensor's name, with or without the model's prefix, lies in the part that every task shares."""
    outermost = key.removeprefix(f"{model.base_model_prefix}.").split(".")[0]
    return outermost != "pooler" and outermost in dict(model.base_model.named_children())


def _merge(model: Any, untrained: Collection[str]) -> None:
    """Replace each of PEFT's layers by a plain one. `untrained` are tensors that the adapter's file did not supply."""
    import torch
    from peft.tuners.tuners_utils import BaseTunerLayer
    from peft.utils.other import AuxiliaryTrainingWrapper

    replaced: list[str] = []
    for name, layer in list(model.named_modules()):
        if not isinstance(layer, BaseTunerLayer | AuxiliaryTrainingWrapper) or name.startswith(tuple(replaced)):
            continue
        is_trained = not any(key.startswith(f"{name}.") for key in untrained)
        if isinstance(layer, AuxiliaryTrainingWrapper):
            plain = layer.unload_and_optionally_merge_module(is_trained, safe_merge=True, adapter_names=None)
        else:
            plain = layer.get_base_layer()
            if is_trained:
                # The embeddings and the head may share a weight, and an adapter on one must not change the other.
                plain.weight = torch.nn.Parameter(plain.weight.detach().clone())
                layer.merge(safe_merge=True)
        model.set_submodule(name, plain)
        replaced.append(f"{name}.")


def apply(model: Any, checkpoint: Checkpoint) -> None:
    """Merge the checkpoint's adapter into `model`. It must fit the body, but may come from another head."""
    from peft import PeftConfig, load_peft_weights

    settings = PeftConfig.from_pretrained(str(checkpoint.folder))
    check_supported(checkpoint.name, settings)
    stored = load_peft_weights(str(checkpoint.folder), device="cpu")
    # PEFT saves DoRA's magnitudes under a shortened name, which transformers would pass over.
    tensors = {re.sub("lora_magnitude_vector$", r"\g<0>.weight", name): tensor for name, tensor in stored.items()}
    report = model.load_adapter(peft_config=settings, adapter_state_dict=tensors, ignore_mismatched_sizes=True)
    misfits = {
        "has another shape": [key for key, *_ in report.mismatched_keys],
        "has no place in it": [key for key in report.unexpected_keys if _is_in_body(model, key)],
        "is missing": [key for key in report.missing_keys if _is_in_body(model, key)],
    }
    for fault, keys in misfits.items():
        if keys:
            raise TreelensError(f"model '{checkpoint.name}': the adapter does not fit its base ({min(keys)} {fault})")
    _merge(model, report.missing_keys)
    model.requires_grad_(True)  # PEFT froze the base
