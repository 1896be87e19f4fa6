"""Fine-tuned variants: their training, their attention and their parses."""

from itertools import product
from typing import Any

from treelens.config import Finetune
from treelens.corpus.catalogue import TEST_TREEBANKS
from treelens.errors import TreelensError, log
from treelens.workflow.builder import Builder
from treelens.workflow.graph import folder_name
from treelens.workflow.job import Job
from treelens.workflow.sections import attention
from treelens.workflow.sources import Model

_SCHEDULE = {
    *("epochs", "steps", "batch_size", "mixed_precision", "checkpoint_seconds"),
    *("encoder_learning_rate", "parser_learning_rate", "max_gradient_norm"),
}


def _test_set(study: Builder, section: Finetune, language: str) -> str | None:
    listed = language in section.test_sets
    usual = TEST_TREEBANKS.get(language, []) if language in study.config.treebanks.languages else []
    names = [name for name in ([section.test_sets[language]] if listed else usual) if name]
    found = next((name for name in names if listed or study.sources.available(name, "finetune.test_sets")), None)
    if found is None:
        study.untested[language] = f"the mirror lacks {' and '.join(names)}" if names else "no test set"
    return found and study.sources.treebank(found, "finetune.test_sets")


def _parse(study: Builder, model: Model, run: str, inputs: dict[str, str], named: dict[str, Any]) -> None:
    folder = f"parses/{model.slug}/{run}/{folder_name(named['language'])}"
    files = ("parser.parquet", "skipped.parquet", "parsed.conllu", "gold.conllu")
    outputs = {file.partition(".")[0]: f"{folder}/{file}" for file in files}
    settings = {"system": named, "selection": study.selection(), "precision": study.config.precision}
    study.add(Job("parse", "parse", outputs, inputs, settings), model)
    study.summarise(*outputs.values())


def add(study: Builder) -> None:
    if not (section := study.config.finetune):
        return
    languages = study.sources.languages(section.languages, "finetune.languages")
    if strays := set(section.test_sets) - set(study.protocols):
        raise TreelensError(f"config key finetune.test_sets: '{min(strays)}' is not under treebanks")
    test_sets = {language: _test_set(study, section, language) for language in languages}
    training = study.treebanks("train", section.train_languages, "finetune.train_languages")
    if leaked := [language for language, path in test_sets.items() if path in training.values()]:
        raise TreelensError(f"config key finetune.test_sets: the test set of '{leaked[0]}' is also trained on")
    used = {*languages, *section.train_languages}
    if "held_out" in section.data_modes and "is" in used and len(used) > 1 and study.sources.is_pud("is"):
        log.warning("warning: Icelandic PUD is in another order, so translations of held-out sentences are trained on")
    schedule = section.model_dump(include=_SCHEDULE) | {"split_seed": study.config.treebanks.seed}
    for model in map(study.sources.model, section.model):
        # A change is measured on the pretrained model's own sentences, so a variant is given no others.
        samples = {name: attention.needed(study, model, name).settings["selection"]["sample"] for name in languages}
        for variant, mode, seed in product(section.variants, section.data_modes, section.seeds):
            run = variant + (".paper" if mode == "paper" else "") + (f".seed{seed}" if seed else "")
            tuned = {"variant": variant, "data_mode": mode, "seed": seed}
            named = {"model": model.name, **tuned}
            path, settings = f"models/{model.slug}/{run}/weights.safetensors", {"named": named | {"method": "parser"}}
            weights = study.train("train", path, training, schedule | settings, model)
            for language in languages:
                decoded = attention.usual_section(study, model).model_copy(update={"sample": samples[language]})
                attention.add_system(study, decoded, model, language, run, {"weights": weights}, **tuned)
                if test_set := test_sets[language]:
                    _parse(
                        study, model, run, {"treebank": test_set, "weights": weights}, named | {"language": language}
                    )
