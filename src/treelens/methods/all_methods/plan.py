"""Where a model's methods share no protocol, the jobs that decode them under one."""

from collections import defaultdict
from dataclasses import replace

from treelens.config.fields import ProtocolName, Section
from treelens.core.system import SystemId
from treelens.jobs.settings import DecodeSettings
from treelens.jobs.step import Step, streaming
from treelens.jobs.steps import SYSTEM
from treelens.planning.new_job import decode_settings
from treelens.planning.planner import Planner
from treelens.registry.methods import METHODS

FURTHER_TREES = "common_protocol"
DECODE_FOR_COMPARISON = Step(
    "decode_for_comparison",
    "treelens.stages.further_trees:run",
    DecodeSettings,
    {"trees": f"{SYSTEM}/{FURTHER_TREES}.parquet"},
    resources=streaming,
)


class AllMethodsSection(Section):
    protocol: ProtocolName = "ravishankar2021"


def _protocols(planner: Planner, system: SystemId) -> set[str]:
    return {decoding.protocol for decoding in planner.decodings_of(planner.decoded[system])}


def _add_decoding(planner: Planner, system: SystemId, protocol: str) -> None:
    """Its headline and its directed decodings, as they are under its first protocol."""
    scores = planner.decoded[system]
    own = planner.decodings_of(scores)
    decodings = [
        replace(decoding, protocol=protocol)
        for decoding in own
        if decoding.protocol == own[0].protocol and (decoding.headline or decoding.directed)
    ]
    settings = decode_settings(METHODS[system.method], decodings, planner.general.limits)
    planner.analyse(DECODE_FOR_COMPARISON, scores, settings)


def plan(planner: Planner, section: AllMethodsSection) -> None:
    by_model: dict[tuple[str, str | None], list[SystemId]] = defaultdict(list)
    for system in planner.decoded:
        if METHODS[system.method].model == "transformer":
            by_model[system.language, system.model].append(system)
    for (language, _), systems in by_model.items():
        needs_protocol = not set.intersection(*(_protocols(planner, system) for system in systems))
        if needs_protocol:
            planner.protocols[language].add(section.protocol)
        # Matrices that are dropped could not be decoded when another method is added later.
        if needs_protocol or not planner.general.keep_matrices:
            for system in systems:
                if section.protocol not in _protocols(planner, system):
                    _add_decoding(planner, system, section.protocol)
