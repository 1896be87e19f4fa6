"""How many weights a model holds, and how many work on each piece, from its files' headers. Imports no torch."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from treelens.errors import TreelensError
from treelens.models.loading import folders, sizes

_IN_A_LAYER = re.compile(r"\.\d+\.")
_NOT_FOR_TEXT = re.compile(r"vision|visual|image|audio|multi_modal")
_ROUTED_EXPERT = re.compile(r"(?<!shared_)experts\.")
_LONGEST_HEADER = 100_000_000
"""In bytes, by the format's own definition."""


@dataclass(frozen=True)
class WeightCounts:
    """`held` is all that is loaded, with every expert and any tower for images. `per_piece` is what text meets."""

    held: float
    per_piece: float
    in_experts: float = 0


def _tensor_sizes(file: Path) -> Iterator[tuple[str, int]]:
    """Of the matrices. The header is read here, since safetensors' own reader would import NumPy into planning."""
    with file.open("rb") as opened:
        header = json.loads(opened.read(min(int.from_bytes(opened.read(8), "little"), _LONGEST_HEADER)))
    for name, tensor in header.items():
        if name != "__metadata__" and len(tensor["shape"]) > 1 and not name.endswith("bias"):
            is_two_to_a_byte = tensor["dtype"] == "U8" and name.endswith("_blocks")  # MXFP4
            yield name, math.prod(tensor["shape"]) * (2 if is_two_to_a_byte else 1)


def _from_headers(files: list[Path], config: Mapping[str, Any]) -> WeightCounts:
    held = per_piece = in_experts = 0.0
    for name, size in (tensor for file in files for tensor in _tensor_sizes(file)):
        is_expert = bool(_ROUTED_EXPERT.search(name))
        held += size
        in_experts += size if is_expert else 0
        if _IN_A_LAYER.search(name) and not _NOT_FOR_TEXT.search(name):
            per_piece += size * (sizes.share_of_experts(config) if is_expert else 1)
    # Some models run one stored layer many times.
    return WeightCounts(held, max(per_piece, sizes.usual_weights(config)), in_experts)


def _from_file_sizes(files: list[Path], config: Mapping[str, Any]) -> WeightCounts:
    """A pickle cannot be listed without torch. Unless its config says otherwise, transformers saved it in float32."""
    is_narrow = config.get("dtype", config.get("torch_dtype")) in ("float16", "bfloat16")
    stored = sum(file.stat().st_size for file in files) / (2 if is_narrow else 4)
    in_layers = sizes.usual_weights(config)
    return WeightCounts(
        max(stored, in_layers + sizes.vocabulary_size(config) * sizes.width(config)), in_layers or stored
    )


@cache
def _counted(folder: Path, files_and_dates: tuple[tuple[Path, int], ...]) -> WeightCounts:
    files, config = [file for file, _ in files_and_dates], folders.read_json(folder / folders.CONFIG)
    count = _from_headers if files[0].suffix == ".safetensors" else _from_file_sizes
    return count(files, config)


def count_weights(folder: Path) -> WeightCounts | None:
    """None if the folder lacks its weights or they are damaged, which loading the model will explain."""
    try:
        files = tuple((file, file.stat().st_ctime_ns) for file in folders.weight_files(folder))
        return _counted(folder, files) if files else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError, TreelensError):
        return None
