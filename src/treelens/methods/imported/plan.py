"""The jobs for matrices that were computed elsewhere."""

from treelens.config.fields import changed_keys
from treelens.core.system import SystemId
from treelens.jobs.settings import ScoreSettings
from treelens.jobs.steps import SCORE_LIGHT
from treelens.methods.imported.config import ImportedSection
from treelens.planning.graph import folder_name
from treelens.planning.planner import Planner


def plan(planner: Planner, section: ImportedSection) -> None:
    # Results from before there was a choice of axis have no parameters, and must stay current.
    parameters = changed_keys(section, {"axis"})
    for language in planner.treebanks.languages(list(section.files), "imported.files"):
        file = planner.file(section.files[language], f"imported.files.{language}")
        system = SystemId(language, "imported", model=section.name)
        settings = ScoreSettings(system, planner.selection(section.sample), parameters=parameters)
        name = f"imported/{folder_name(section.name)}/{folder_name(language)}"
        planner.decode(planner.score(SCORE_LIGHT, name, settings, {"file": file}), section.decodings())
