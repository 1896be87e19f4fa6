"""Finds a model's files, by hub name or in a folder, and pins them by checksum. Imports no torch."""

import json
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from treelens.errors import TreelensError, first_line, log, suggestion
from treelens.runtime import cache_folder
from treelens.store.files import digest, remembered_sha256, write_json

_SUPPORT_FILES = ["*.json", "*.txt", "*.model", "*.py"]
_WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]
_WELL_KNOWN = [
    *(f"google-bert/bert-{kind}" for kind in ("base-multilingual-cased", "base-cased", "base-uncased", "large-cased")),
    *("distilbert/distilbert-base-cased", "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"),
    *("facebook/bart-base", "facebook/bart-large", "xlnet/xlnet-base-cased", "openai-community/gpt2"),
]


@dataclass(frozen=True)
class Checkpoint:
    """A model on this disk. `revision` is the hub's commit, and None for a user's folder."""

    name: str
    revision: str | None
    folder: Path
    trust_remote_code: bool = False

    def json(self, name: str) -> dict[str, Any]:
        """One of the model's JSON files, or nothing if it has none of that name."""
        path = self.folder / name
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except ValueError as error:
            raise TreelensError(f"{path} is not valid JSON ({error})") from None

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.json("config.json")

    def weights_sha256(self) -> list[str]:
        """What identifies the model to something trained on top of it, whatever its name or place."""
        return [remembered_sha256(file) for file in weight_files(self.folder)]

    def source(self) -> dict[str, Any]:
        """The model as a provenance record names it."""
        where = {"name": self.name, "revision": self.revision, "folder": str(self.folder)}
        return {"kind": "model", **where, "files": checksums(self.folder)}


def weight_files(folder: Path) -> list[Path]:
    """The safetensors files if there are any, and otherwise the older PyTorch ones."""
    return next((files for pattern in _WEIGHT_FILES if (files := sorted(folder.glob(pattern)))), [])


def checksums(folder: Path) -> dict[str, str]:
    support = [path for pattern in _SUPPORT_FILES for path in folder.glob(pattern)]
    return {path.name: remembered_sha256(path) for path in sorted(support + weight_files(folder))}


def split_revision(model: str) -> tuple[str, str | None]:
    """`name@revision` in its two parts."""
    name, _, revision = model.partition("@")
    return (model, None) if Path(model).is_dir() else (name, revision or None)


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import HfApi, errors, snapshot_download

    log.info("fetching model %s", name)
    try:
        info = HfApi().model_info(name, revision=revision)
        safe = any(re.fullmatch(r"model[^/]*\.safetensors", file.rfilename) for file in info.siblings or [])
        wanted = [*_SUPPORT_FILES, _WEIGHT_FILES[0 if safe else 1]]
        return Path(snapshot_download(name, revision=revision, allow_patterns=wanted, ignore_patterns=["*/*"]))
    except Exception as error:  # the hub's client raises its own errors, and those of its HTTP library
        try:
            return Path(snapshot_download(name, revision=revision, local_files_only=True))
        except errors.LocalEntryNotFoundError:
            pass
        if isinstance(error, errors.RevisionNotFoundError):
            raise TreelensError(f"model '{name}' has no revision '{revision}'") from None
        hint = suggestion(name, _WELL_KNOWN) if name not in _WELL_KNOWN else ""
        if isinstance(error, errors.HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            raise TreelensError(f"model '{name}' is not a folder, and the hub does not offer it to you{hint}") from None
        raise TreelensError(
            f"model '{name}' is not in the cache and could not be downloaded ({first_line(error)}); "
            f"copy its folder here and give that path instead{hint}"
        ) from None


def locate(model: str, trust_remote_code: bool = False) -> Checkpoint:
    """`model` is a folder, a hub name or `name@revision`. A model that was fetched once needs no network again."""
    name, revision = split_revision(model)
    if Path(model).is_dir():
        checkpoint = Checkpoint(model, None, Path(model).resolve(), trust_remote_code)
    elif not re.fullmatch(r"\w([\w.-]*\w)?(/\w([\w.-]*\w)?)?", name, re.ASCII) or ".." in name or "--" in name:
        raise TreelensError(f"model '{model}' is neither a folder nor a hub name")
    else:
        # The hub's cache cannot tell a finished download from a killed one, so we note those that finished.
        note = cache_folder("models") / digest([model, os.environ.get("HF_HOME"), os.environ.get("HF_HUB_CACHE")])
        if not note.exists() or not weight_files(Path(json.loads(note.read_text()))):
            write_json(note, str(_download(name, revision)))
        folder = Path(json.loads(note.read_text()))
        checkpoint = Checkpoint(name, folder.name, folder, trust_remote_code)
    if not checkpoint.config or not weight_files(checkpoint.folder):
        raise TreelensError(f"model '{model}': {checkpoint.folder} lacks config.json or the weights")
    return checkpoint
