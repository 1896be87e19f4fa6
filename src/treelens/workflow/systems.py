"""The score, decode and evaluate jobs of one system: one scorer, model and variant on one treebank."""

import posixpath
from collections.abc import Sequence
from itertools import product
from typing import Any, get_args

from treelens.config import Decoder, Precision, Protocol
from treelens.errors import TreelensError, choose
from treelens.models.checkpoint import split_revision
from treelens.scorers import METHODS, NEED_A_MODEL
from treelens.workflow.job import Job

EVALUATION_TABLES = ("uuas", "relations", "counts", "arc_lengths")


def system(language: str, method: str, **known: Any) -> dict[str, Any]:
    """The columns that name a system in every table."""
    unset = dict.fromkeys(["model", "probe", "data_mode", "seed", "context_words", "precision"])
    return {"language": language, "method": method, "variant": "pretrained", **unset, **known}


def lone_system(
    language: str, method: str, model: str | None, context_words: int, precision: str, seed: int
) -> dict[str, Any]:
    """`system` for a scorer that is run without a config. An option that the method would ignore is an error."""
    has_model = choose("method", method, METHODS) in NEED_A_MODEL
    choose("precision", precision, get_args(Precision))
    if has_model != bool(model):
        raise TreelensError(f"method '{method}' {'needs a' if has_model else 'takes no'} model")
    if context_words < 0 or seed < 0:
        raise TreelensError("the context words and the seed cannot be negative")
    if context_words and method != "cpmi":
        raise TreelensError(f"method '{method}' takes no context words: only cpmi does")
    if not model:
        return system(language, method, seed=None if method == "adjacent" else seed)
    context = context_words if method == "cpmi" else None
    return system(language, method, model=split_revision(model)[0], precision=precision, context_words=context)


def usual_way(method: str, protocol: str | None = None, decoder: str | None = None) -> dict[str, Any]:
    """One way of decoding: that of the method's own study, but for what is given."""
    protocol = protocol or ("ravishankar2021" if method == "attention" else "hoover2021")
    decoder = decoder or ("projective" if method == "cpmi" else "mst")
    choose("protocol", protocol, get_args(Protocol))
    choose("decoder", decoder, get_args(Decoder))
    return decodings([protocol], [decoder], absolute=[method == "cpmi"])[0]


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
    scores, decoded, tables = (
        {name: posixpath.join(folder, f"{name}.parquet") for name in names}
        for names in (["scores"], ["trees", "sentences"], EVALUATION_TABLES)
    )
    return [
        Job("decode", "decode", decoded, {"treebank": treebank, **scores}, {"ways": ways}),
        Job("evaluate", "evaluate", tables, {"treebank": treebank, **decoded}),
    ]
