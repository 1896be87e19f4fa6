"""The score, decode and evaluate jobs of one system: one scorer, model and variant on one treebank."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from treelens.workflow.job import Job

EVALUATION_TABLES = ("uuas", "relations", "counts", "arc_lengths")


def system(language: str, method: str, **known: Any) -> dict[str, Any]:
    """The columns that name a system in every table."""
    unset = dict.fromkeys(["model", "data_mode", "seed", "context_words", "precision"])
    return {"language": language, "method": method, "variant": "pretrained", **unset, **known}


def decodings(
    protocols: Sequence[str],
    decoders: Sequence[str],
    symmetrisations: Sequence[str | None] = (None,),
    absolute: Sequence[bool] = (False,),
) -> list[dict[str, Any]]:
    """Every combination. The first of each list makes the headline; no symmetrisation means the scorer's own."""
    ways = list(product(decoders, symmetrisations, absolute))
    return [
        {"protocol": protocol, "decoder": way[0], "symmetrisation": way[1], "absolute": way[2], "headline": index == 0}
        for protocol in protocols
        for index, way in enumerate(ways)
    ]


def downstream(folder: str, treebank: str, ways: list[dict[str, Any]]) -> list[Job]:
    """What follows `folder/scores.parquet`, whichever scorer wrote it."""
    decoded = {name: f"{folder}/{name}.parquet" for name in ("trees", "sentences")}
    tables = {name: f"{folder}/{name}.parquet" for name in EVALUATION_TABLES}
    return [
        Job("decode", "decode", decoded, {"treebank": treebank, "scores": f"{folder}/scores.parquet"}, {"ways": ways}),
        Job("evaluate", "evaluate", tables, {"treebank": treebank, **decoded}),
    ]
