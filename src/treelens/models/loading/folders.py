"""Which files of a model's folder transformers reads. Imports no torch."""

import json
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any

from treelens.errors import TreelensError

CONFIG = "config.json"
ADAPTER_CONFIG = "adapter_config.json"
TOKENIZER_CONFIG = "tokenizer_config.json"

SUPPORT_PATTERNS = ("*.json", "*.txt", "*.model", "*.py")
"""The small files beside a model's weights. Stored results are recognised by their checksums, so this list is fixed."""
TOKENIZER_PATTERNS = (
    *("tokenizer*.json", "special_tokens_map.json", "added_tokens.json", "*vocab*.json", "vocab.txt", "merges.txt"),
    *("*.model", "*.spm", "*.codes", "*.tokenizer", "dict.txt"),
    *("byte_maps.json", "emoji.json", "normalizer.json", "tekken.json", "word_*.json"),
)
CHAT_TEMPLATE = "chat_template.jinja"
"""It is pinned only for the jobs that use it."""

# Each in transformers' order of preference.
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
_ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")


def read_json(path: Path) -> dict[str, Any]:
    """A JSON file's settings, or none if there is no such file."""
    try:
        settings = json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise TreelensError(f"{path} is not valid JSON ({error})") from None
    if not isinstance(settings, dict):
        raise TreelensError(f"{path} is not a JSON object")
    return settings


def matching(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return sorted({path for pattern in patterns for path in folder.glob(pattern) if path.is_file()})


def _present(folder: Path) -> set[str]:
    return {path.name for path in matching(folder, ["*"])}


def weights_entry(folder: Path, available: Container[str]) -> str | None:
    """The file that transformers opens first: the weights themselves, or an index of their shards."""
    explicit: str | None = read_json(folder / CONFIG).get("transformers_weights")
    return explicit or next((name for name in _WEIGHTS if name in available), None)


def weight_names(folder: Path, available: Container[str]) -> list[str]:
    """The files, among those `available`, that hold the weights. Any other weight file is a stray, and is not read."""
    entry = weights_entry(folder, available)
    if entry is None:
        return []
    if not entry.endswith(".index.json"):
        return [entry]
    return sorted(set(read_json(folder / entry).get("weight_map", {}).values()))


def adapter_weight_names(available: Container[str]) -> list[str]:
    return [name for name in _ADAPTER_WEIGHTS if name in available][:1]


def weight_files(folder: Path) -> list[Path]:
    """The files that hold a model's weights. A shard is listed even if it is missing."""
    return [folder / name for name in weight_names(folder, _present(folder))]


def adapter_weight_files(folder: Path) -> list[Path]:
    return [folder / name for name in adapter_weight_names(_present(folder))] if has_adapter(folder) else []


def has_adapter(folder: Path) -> bool:
    return (folder / ADAPTER_CONFIG).is_file()


def has_tokenizer(folder: Path) -> bool:
    return bool(matching(folder, TOKENIZER_PATTERNS))


def has_model(folder: Path) -> bool:
    return (folder / CONFIG).is_file() and bool(weight_files(folder))


def has_own_code(folder: Path, config_name: str) -> bool:
    return bool(read_json(folder / config_name).get("auto_map"))


def _custom_code_files(folder: Path, config_name: str) -> list[Path]:
    """Code that comes with a model may read any of the small files."""
    return matching(folder, SUPPORT_PATTERNS) if has_own_code(folder, config_name) else []


def model_files(folder: Path) -> list[Path]:
    """All that decides the network. A shard is listed even if it is missing."""
    files = {folder / CONFIG, *weight_files(folder), *_custom_code_files(folder, CONFIG)}
    if entry := weights_entry(folder, _present(folder)):
        files.add(folder / entry)
    return sorted(files - {folder / ADAPTER_CONFIG})


def adapter_files(folder: Path) -> list[Path]:
    return [folder / ADAPTER_CONFIG, *adapter_weight_files(folder)]


def tokenizer_files(folder: Path) -> list[Path]:
    """All that decides the tokenizer. A model's config does, since it may choose the tokenizer's class."""
    return sorted({*matching(folder, [*TOKENIZER_PATTERNS, CONFIG]), *_custom_code_files(folder, TOKENIZER_CONFIG)})
