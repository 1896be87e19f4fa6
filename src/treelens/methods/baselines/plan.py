"""The baselines' jobs. They score the whole treebank, so that they can stand beside any sample of it."""

from treelens.core.selection import Selection
from treelens.core.system import SystemId
from treelens.decoding.combinations import every_decoding
from treelens.jobs.settings import ScoreSettings
from treelens.jobs.step import Step, streaming
from treelens.jobs.steps import RUN_SCORER
from treelens.methods.baselines.config import BaselinesSection
from treelens.planning.graph import folder_name
from treelens.planning.planner import Planner
from treelens.registry.methods import METHODS

SCORE_BASELINE = Step(
    "score_baseline",
    RUN_SCORER,
    ScoreSettings,
    {"scores": "systems/baselines/{name}/scores.parquet"},
    resources=streaming,
    always_kept=True,
)
_PROTOCOLS_WITHOUT_A_MODEL = ["hoover2021", "ravishankar2021"]


def _add(planner: Planner, system: SystemId, protocols: list[str]) -> None:
    # Only random scores give a tree that depends on the decoder.
    decoders = ["mst", "projective"] if system.method == "random" else [METHODS[system.method].decoding.decoder]
    name = f"{system.method}/{folder_name(system.language)}"
    scores = planner.score(SCORE_BASELINE, name, ScoreSettings(system, Selection()))
    planner.decode(scores, every_decoding(protocols, decoders))


def _add_length_matched(planner: Planner, system: SystemId, protocols: list[str]) -> None:
    """One system for each protocol, since arc lengths depend on which words it keeps."""
    for protocol in protocols:
        name = f"{system.method}/{folder_name(protocol)}/{folder_name(system.language)}"
        settings = ScoreSettings(system, Selection(), protocol=protocol)
        scores = planner.score(SCORE_BASELINE, name, settings)
        planner.decode(scores, every_decoding([protocol], ["mst"]))


def plan(planner: Planner, section: BaselinesSection) -> None:
    for language, in_use in planner.protocols.items():
        planner.tabulate(planner.treebanks.path(language))
        protocols = sorted(in_use) or _PROTOCOLS_WITHOUT_A_MODEL
        for method in dict.fromkeys(["adjacent", *section.methods]):
            system = SystemId(language, method, seed=None if method == "adjacent" else section.seed)
            add = _add_length_matched if method == "length_matched" else _add
            add(planner, system, protocols)
