"""Reads someone else's .npz archive, and never a pickle inside it."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treelens.errors import TreelensError, first_line, suggestion


class Archive:
    """`archive[name]` reads one of the arrays that `names` lists."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._zip = zipfile.ZipFile(path)
        except zipfile.BadZipFile:
            raise TreelensError(f"{path} is not an .npz archive, or is cut off") from None
        self._members = {name.removesuffix(".npy"): name for name in self._zip.namelist()}
        self.names = list(self._members)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._members:
            raise TreelensError(f"{self.path} has no array '{name}'{suggestion(name, self.names)}")
        try:
            with self._zip.open(self._members[name]) as member:
                return np.lib.format.read_array(member, allow_pickle=False)
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            is_pickle = "pickle" in str(error)
            cause = "is a pickle, which could run code" if is_pickle else f"is damaged ({first_line(error)})"
            raise TreelensError(f"{self.path}: '{name}' {cause}; save plain numeric arrays") from None
