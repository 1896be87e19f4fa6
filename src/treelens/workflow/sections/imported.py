"""Matrices that were computed elsewhere."""

from treelens.workflow.builder import Builder
from treelens.workflow.graph import folder_name
from treelens.workflow.systems import decodings, system


def add(study: Builder) -> None:
    for section in study.config.imported:
        absolute = [value == "absolute" for value in section.values]
        for language in study.sources.languages(list(section.files), "imported.files"):
            folder = f"systems/imported/{folder_name(section.name)}/{folder_name(language)}"
            named = system(language, "imported", model=section.name)
            file = study.sources.file(section.files[language], f"imported.files.{language}")
            settings = {"system": named, "selection": study.selection(section.sample)}
            study.score("score_light", folder, settings, {"file": file})
            ways = decodings(section.protocols, section.decoders, section.symmetrisations, absolute)
            study.finish(folder, language, ways)
