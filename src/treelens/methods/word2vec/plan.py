"""Word2Vec and the recurrent language models."""

from pathlib import Path

from treelens.config import Lstm, Pmi, Word2Vec
from treelens.workflow.builder import Builder
from treelens.workflow.graph import folder_name
from treelens.workflow.sections.cpmi import pmi_decodings
from treelens.workflow.systems import system

_NOT_FOR_TRAINING = {*Pmi.model_fields, "model", "models", "train", "text", "validation"}


def _train(study: Builder, method: str, name: str, section: Word2Vec | Lstm) -> str:
    inputs = study.treebanks("train", section.train, f"{method}.train")
    inputs |= {f"text/{path}": study.sources.file(path, f"{method}.text") for path in section.text}
    if isinstance(section, Lstm):
        inputs |= study.treebanks("validation", section.validation, "lstm.validation")
    settings = section.model_dump(exclude=_NOT_FOR_TRAINING)
    settings["named"] = {"method": method, "model": name, "variant": "pretrained"}
    return study.train(f"train_{method}", f"trained/{method}/{name}/weights.safetensors", inputs, settings)


def _score(study: Builder, method: str, name: str, file: str, section: Word2Vec | Lstm) -> None:
    used = section.train + (section.validation if isinstance(section, Lstm) else [])
    for language in study.untrained(section.languages, used, f"{method}.languages"):
        folder = f"systems/{method}/{folder_name(Path(name).name)}/{folder_name(language)}"
        settings = {"system": system(language, method, model=name), "selection": study.selection(section.sample)}
        study.score("score_lstm" if method == "lstm" else "score_light", folder, settings, {"file": file})
        study.finish(folder, language, pmi_decodings(section))


def add(study: Builder) -> None:
    if (vectors := study.config.word2vec) and vectors.model:
        _score(study, "word2vec", vectors.model, study.sources.file(vectors.model, "word2vec.model"), vectors)
    elif vectors:
        _score(study, "word2vec", "word2vec", _train(study, "word2vec", "word2vec", vectors), vectors)
    if recurrent := study.config.lstm:
        for name in recurrent.models:
            _score(study, "lstm", name, _train(study, "lstm", name, recurrent), recurrent)
