"""What the plans of the small trained models share."""

from itertools import product
from pathlib import Path

from treelens.config.sections import EarlyStoppingSection, WordModelSection
from treelens.core.system import SystemId
from treelens.errors import TreelensError
from treelens.jobs.settings import ScoreSettings
from treelens.jobs.step import Step
from treelens.planning.graph import folder_name
from treelens.planning.planner import Planner


def validation_inputs(planner: Planner, section: EarlyStoppingSection, section_key: str) -> dict[str, str]:
    """The treebanks that decide when to stop, keyed `validation/NAME`. None may hold the training data."""
    key = f"{section_key}.validation"
    inputs = planner.treebanks.as_inputs("validation", section.validation, key)
    for validation, training in product(section.validation, section.train):
        if planner.treebanks.overlap(validation, training):
            raise TreelensError(f"config key {key}: '{validation}' has the same data as '{training}' under `train`")
    return inputs


def word_model_inputs(planner: Planner, section: WordModelSection, section_key: str) -> dict[str, str]:
    """What a model of whole words learns from, keyed `train/NAME` and `text/PATH`."""
    inputs = planner.treebanks.as_inputs("train", section.train, f"{section_key}.train")
    for path in section.text:
        inputs[f"text/{path}"] = planner.file(path, f"{section_key}.text")
    return inputs


def word_model_name(model: str, language: str) -> str:
    """The folders of a system whose `model` is a name or the path of a file."""
    return f"{folder_name(Path(model).name)}/{folder_name(language)}"


def add_word_model_system(
    planner: Planner, section: WordModelSection, step: Step[ScoreSettings], name: str, system: SystemId, file: str
) -> None:
    """Score and decode one treebank with the model in `file`."""
    scores = planner.score(step, name, ScoreSettings(system, planner.selection(section.sample)), {"file": file})
    planner.decode(scores, section.decodings())
