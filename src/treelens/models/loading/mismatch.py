"""What to say when a model's weights, its config and its tokenizer disagree, whichever code loaded them."""

import re
from collections.abc import Collection, Iterable, Sequence

from treelens.errors import TreelensError

_SCALE = re.compile(r"weight_scale|scale_inv|(weight|proj)[._]scales?$")


def wrong_shape(model: str, tensor: str, stored: Sequence[int], expected: Sequence[int]) -> TreelensError:
    return TreelensError(
        f"model '{model}': its weights do not fit its config.json "
        f"({tensor} has shape {tuple(stored)}, where the config gives {tuple(expected)})"
    )


def unused_weights(model: str, problem: str, remedy: str) -> TreelensError:
    return TreelensError(
        f"model '{model}' {problem}; {remedy}, or if that is meant, "
        "set `allow_unused_weights: true` or pass --allow-unused-weights"
    )


def check_scales_are_used(model: str, unused: Iterable[str]) -> None:
    """Quantised weights are no weights without their scales, which transformers drops if it knows no use for them."""
    if scales := [name for name in unused if _SCALE.search(name)]:
        raise TreelensError(
            f"model '{model}' is quantised in a way that transformers does not undo here ({min(scales)} would be "
            "ignored); give weights in floating point, or the `quantization_config` that belongs in its config.json"
        )


def check_layers_are_used(model: str, unused: Iterable[str], used: Collection[str]) -> None:
    """transformers builds only what the config asks for. An unused head is no fault, but an unused layer or bias is."""

    def without_numbers(name: str) -> str:
        return re.sub(r"\.\d+\.", ".", name)

    in_layers = {without_numbers(name) for name in used if without_numbers(name) != name}
    for name in sorted(unused):
        is_left_out_bias = name.endswith(".bias") and f"{name.removesuffix('.bias')}.weight" in used
        if without_numbers(name) in in_layers or is_left_out_bias:
            raise unused_weights(
                model,
                f"has weights that its config.json leaves out, such as {name}",
                "correct the config (`layers` reads only some layers)",
            )
