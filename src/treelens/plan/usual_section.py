"""The config section and the jobs that a method gets when it declares none of its own."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, create_model

from treelens.core.section import Several, Text
from treelens.core.system import InputFormat, SystemId
from treelens.errors import TreelensError
from treelens.plan.graph import folder_name
from treelens.plan.method import ConfigSection, Method
from treelens.plan.planner import Planner
from treelens.plan.sections import (
    DecoderName,
    Decodings,
    Models,
    ProtocolName,
    Root,
    SentenceSection,
    Symmetrisation,
    Values,
)
from treelens.plan.steps import SCORE, SCORE_LIGHT


class _UsualKeys(Decodings, SentenceSection):
    pass


class _TransformerKeys(_UsualKeys, InputFormat):
    pass


def _keys(method: Method) -> type[_UsualKeys]:
    usual, base = method.decoding, _TransformerKeys if method.model == "transformer" else _UsualKeys
    keys: dict[str, Any] = {
        "protocols": (Several[ProtocolName], [usual.protocol]),
        "decoders": (Several[DecoderName], [usual.decoder]),
        "symmetrisations": (Several[Symmetrisation] | None, None),
        "roots": (Several[Root], [method.usual_root]),
        "values": (Several[Values], ["absolute" if usual.absolute else "signed"]),
    }
    if method.model:
        keys["models"] = (Models if method.model == "transformer" else Several[Text], ...)
    if "seed" in method.options:
        keys["seed"] = (NonNegativeInt, 0)
    if method.parameters is None:
        return create_model(method.name, __base__=base, **keys)
    if taken := set(method.parameters.model_fields) & {*keys, *base.model_fields}:
        raise TreelensError(f"method '{method.name}': '{min(taken)}' is a key of every section; rename the parameter")
    return create_model(method.name, __base__=(base, method.parameters), **keys)


def _models(method: Method, planner: Planner, section: Any) -> Iterator[tuple[str, str, dict[str, str]]]:
    """Each model's name in the tables, its folder, and the job's inputs for it."""
    if method.model == "transformer":
        for model in planner.models_of(section):
            yield model.name, model.slug, {"model": model.pin}
    elif method.model == "file":
        names = [Path(file).name for file in section.models]
        for file, name in zip(section.models, names, strict=True):
            slug = folder_name(name if names.count(name) == 1 else file)
            yield file, slug, {"file": planner.file(file, f"{method.name}.models")}
    else:  # with no name here, it would pass for a baseline, and not be tested against one
        yield method.name, method.name, {}


def _plan(method: Method, planner: Planner, section: Any) -> None:
    seed = section.seed if "seed" in method.options else None
    precision = planner.general.precision if method.model == "transformer" else None
    input_format = InputFormat.taken_from(section) if method.model == "transformer" else None
    uses_gpu = method.model == "transformer" if method.uses_gpu is None else method.uses_gpu
    absolute = [value == "absolute" for value in section.values]
    decodings = section.combined(section.symmetrisations or [None], absolute)
    for model, slug, inputs in _models(method, planner, section):
        for language in planner.treebanks.languages(section.languages, f"{method.name}.languages"):
            system = SystemId(language, method.name, model, seed=seed, precision=precision)
            settings = replace(planner.scoring(system, section), input_format=input_format)
            run = folder_name(settings.system.variant) + (f".seed{seed}" if seed else "")
            name = f"{method.name}/{slug}/{run}/{folder_name(language)}"
            planner.decode(planner.score(SCORE if uses_gpu else SCORE_LIGHT, name, settings, inputs), decodings)


def usual_section(method: Method) -> ConfigSection:
    return ConfigSection(method.name, _keys(method), partial(_plan, method), repeatable=True, on_when_empty=True)
