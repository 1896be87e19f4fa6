"""Reads back what a run stored. `where` is always a Parquet file, or a system's folder."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treelens.api.records import Where
from treelens.errors import TreelensError
from treelens.store.parquet import Reader
from treelens.store.provenance import intact_record
from treelens.store.scores import ScoresFile
from treelens.store.tables import read_table


def _file(where: Where, name: str) -> Path:
    path = Path(where) / f"{name}.parquet" if Path(where).is_dir() else Path(where)
    record = None if path.exists() else intact_record(path)
    if record and record.temporary:
        raise TreelensError(f"{path} was dropped once decoded; set `keep_matrices: true` and ask for it as a target")
    return path


def load_scores(where: Where, layer: int | None = None, head: int | None = None) -> list[NDArray[np.float32]]:
    """Read a system's raw matrices.

    Args:
        where: Its folder, or a Parquet file of scores.
        layer, head: Read only the channels of this layer, this head, or both. They count from 1.

    Returns:
        One array of shape (channels, n, n) for each scored sentence, in file order.

    Example:
        >>> first = load_scores("out", layer=6, head=9)[0][0]  # (n, n)
    """
    scores = ScoresFile(_file(where, "scores"))
    channels = [
        channel for channel in scores.channels if layer in (None, channel.layer) and head in (None, channel.head)
    ]
    if not channels:
        raise TreelensError(f"{scores.path} has no channel with layer={layer} and head={head}")
    return [scored.matrices for scored in scores.read(channels) if scored.matrices is not None]


def load_trees(where: Where) -> pd.DataFrame:
    """Read a system's trees.

    Args:
        where: Its folder, or its trees.parquet.

    Returns:
        A row for each sentence, channel and decoding, whose `heads` has a word id for each word.

    Example:
        >>> load_trees("out").query("position == 1 and layer == 6 and head == 9")["heads"]
    """
    return read_table(_file(where, "trees"), "trees")


def load_table(where: Where) -> pd.DataFrame:
    """Read any stored table.

    Args:
        where: Its file, or a folder that has a uuas.parquet.

    Returns:
        The table, with its provenance record in `attrs["provenance"]`.

    Example:
        >>> load_table("results/tables/best_heads.parquet")[["language", "layer", "head", "uuas"]]
    """
    path = _file(where, "uuas")
    table = read_table(path)
    table.attrs["provenance"] = Reader(path).provenance
    return table
