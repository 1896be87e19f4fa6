"""The score, decode and evaluate jobs of one system: one scorer, model and variant on one treebank."""

import posixpath
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, get_args

from treelens.config import Decoder, Precision, Protocol
from treelens.errors import TreelensError, choose
from treelens.models.checkpoint import split_revision
from treelens.scorers import ATTENTION_METHODS, MASKING_METHODS, METHODS
from treelens.store.table_names import EVALUATION_TABLES
from treelens.workflow.job import Job


def system(language: str, method: str, **known: Any) -> dict[str, Any]:
    """The columns that name a system in every table."""
    unset = dict.fromkeys(["model", "probe", "data_mode", "seed", "context_words", "precision"])
    return {"language": language, "method": method, "variant": "pretrained", **unset, **known}


def lone_system(
    language: str, method: str, model: str | None, context_words: int, precision: str, seed: int, **given: Any
) -> dict[str, Any]:
    """`system` for a scorer that is run without a config. An option that the method would ignore is an error."""
    kind = METHODS[choose("method", method, METHODS)].model
    choose("precision", precision, get_args(Precision))
    if bool(kind) != bool(model):
        raise TreelensError(f"method '{method}' {'needs a' if kind else 'takes no'} model")
    if context_words < 0 or seed < 0:
        raise TreelensError("the context words and the seed cannot be negative")
    for option, value, takers in [
        ("context words", context_words, MASKING_METHODS),
        ("probe", given.get("probe"), ("pos_cpmi", "ensemble")),
        ("overlap", given.get("allow_overlap"), ("ensemble",)),
        ("random weights", given.get("random_weights"), (*ATTENTION_METHODS, "ensemble")),
    ]:
        if value and method not in takers:
            raise TreelensError(f"method '{method}' takes no {option}; that is for {' and '.join(takers)}")
    if not model:
        return system(language, method, seed=None if method == "adjacent" else seed)
    if kind == "file":
        if precision != "float32":
            raise TreelensError(f"method '{method}' runs only in float32")
        return system(language, method, model=model)
    known = {"precision": precision, "context_words": context_words if method in MASKING_METHODS else None}
    known |= {"variant": "random", "seed": seed} if given.get("random_weights") else {}
    return system(language, method, model=split_revision(model)[0], **known)


def usual_way(method: str, protocol: str | None = None, decoder: str | None = None) -> dict[str, Any]:
    """One way of decoding: that of the method's own study, but for what is given."""
    usual = METHODS[method]
    protocol = choose("protocol", protocol or usual.protocol, get_args(Protocol))
    decoder = choose("decoder", decoder or usual.decoder, get_args(Decoder))
    return decodings([protocol], [decoder], absolute=[usual.absolute])[0]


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


def downstream(
    folder: str, treebank: str, ways: list[dict[str, Any]], excerpt: Mapping[str, int] | None = None
) -> list[Job]:
    """What follows `folder/scores.parquet`, whichever scorer wrote it. `excerpt` says which matrices to set aside."""
    scores, decoded, kept, tables = (
        {name: posixpath.join(folder, f"{name}.parquet") for name in names}
        for names in (["scores"], ["trees", "sentences"], ["excerpt"] if excerpt else [], EVALUATION_TABLES)
    )
    return [
        Job("decode", "decode", decoded | kept, {"treebank": treebank, **scores}, {"ways": ways, "excerpt": excerpt}),
        Job("evaluate", "evaluate", tables, {"treebank": treebank, **decoded}),
    ]
