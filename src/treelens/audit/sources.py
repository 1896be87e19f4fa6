"""Finds on this machine the treebanks, models and other files that a lineage starts from."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from treelens.corpus.catalogue import UdTreebank
from treelens.corpus.fetch import find_in_cache, find_in_mirror
from treelens.models.hub import cached_folder
from treelens.runtime import PACKAGE
from treelens.store.provenance import Record


@dataclass(frozen=True)
class SourceFile:
    """One file that a fetch job read.

    Attributes:
        place: Where the study has it now, as far as can be told. A file there with other content has changed.
        copies: Where else it may be, such as in a cache. Only a file with its checksum counts there.
        folder_is_here: Whether it belongs to a folder of the user's that is still there, and so must be in it.
    """

    checksum: str
    place: Path
    copies: tuple[Path, ...] = ()
    folder_is_here: bool = False


def _moved_with_the_study(stored: Path, record: Record, name: str) -> Path | None:
    """Where a source lies as seen from the stored file, if something is there."""
    relative = record.facts.get("relative", {}).get(name)
    place = Path(os.path.normpath(stored.parent / relative)) if relative else None
    return place if place and place.exists() else None


def _copies_of_treebank(record: Record, name: str) -> list[Path]:
    settings = record.recipe.settings
    if settings.get("bundled"):
        return [PACKAGE / "corpus" / "sample" / Path(name).name]
    if not settings.get("ud"):
        return []
    treebank = UdTreebank(**settings["ud"])
    mirror = Path(os.environ.get("TREELENS_UD_MIRROR") or "/nonexistent").expanduser()
    return find_in_cache(treebank) + (find_in_mirror(treebank, mirror) if mirror.is_dir() else [])


def _model_folder(stored: Path, record: Record, source: dict[str, Any]) -> Path:
    if source["revision"]:
        return cached_folder(source["name"], source["revision"]) or Path(source["folder"])
    if "relative" in record.facts:
        return _moved_with_the_study(stored, record, source["folder"]) or Path(source["folder"])
    # The first release noted only the path as the config gave it, from a folder that is most likely above the results.
    above = (folder / source["name"] for folder in stored.parents)
    return next((folder for folder in above if (folder / "config.json").is_file()), Path(source["folder"]))


def source_files(stored: Path, record: Record) -> Iterator[SourceFile]:
    """The files outside the results that the fetch job which wrote `stored` read."""
    for source in record.sources:
        if "revision" in source:  # a model, an adapter or a tokenizer
            folder = _model_folder(stored, record, source)
            is_users_folder = folder.is_dir() and not source["revision"]
            for name, checksum in source["files"].items():
                yield SourceFile(checksum, folder / name, folder_is_here=is_users_folder)
            continue
        for name, checksum in source["files"].items():
            place = _moved_with_the_study(stored, record, name) or Path(source.get("folder", ""), name)
            yield SourceFile(checksum, place, tuple(_copies_of_treebank(record, name)))
