"""What treelens trained, on disk: one safetensors file, whose header says what kind of model it is."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from treelens.errors import TreelensError
from treelens.store.files import check_version
from treelens.store.provenance import Recorder

FORMAT_VERSION = 1


@dataclass
class Weights:
    tensors: dict[str, Tensor]
    header: dict[str, Any]

    def part(self, name: str) -> dict[str, Tensor]:
        """The tensors under `name.`, without that prefix."""
        prefix = f"{name}."
        return {key.removeprefix(prefix): tensor for key, tensor in self.tensors.items() if key.startswith(prefix)}


def save_weights(
    path: Path, kind: str, tensors: Mapping[str, Tensor], header: Mapping[str, Any], recorder: Recorder
) -> None:
    footer = {
        "treelens": json.dumps({"kind": kind, "format_version": FORMAT_VERSION, **header}),
        "treelens.provenance": json.dumps(recorder.record(path)),
    }
    with recorder.publish(path) as scratch:
        try:
            save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, scratch, footer)
        except SafetensorError as error:
            raise TreelensError(f"could not write {path}: {error}") from None


def load_weights(path: Path, kind: str) -> Weights:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["treelens"])
            check_version(path, header["format_version"], FORMAT_VERSION)
            if header["kind"] != kind:
                raise TreelensError(f"{path} holds weights of the kind '{header['kind']}', not '{kind}'")
            return Weights({name: file.get_tensor(name) for name in file.keys()}, header)  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError) as error:
        raise TreelensError(f"{path} is not a treelens checkpoint, or is damaged ({error})") from None
