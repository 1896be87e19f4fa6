"""The jobs for fine-tuned variants: their training, their attention and their parses."""

import math
from dataclasses import dataclass, replace
from itertools import product

from treelens.core.system import HELD_OUT, step_name
from treelens.corpus.catalogue import default_test_treebanks
from treelens.corpus.sampling import held_out_positions
from treelens.errors import TreelensError
from treelens.methods.attention.plan import add_prefix_alignment, add_system, fed_as_for_attention, stored_attention
from treelens.methods.finetune import (
    PARSE,
    TRAIN,
    TRAIN_SNAPSHOT,
    TRAIN_TRIAL,
    FinetuneSection,
    FinetuneSettings,
    ParserId,
    ParseSettings,
    SnapshotSettings,
    Variant,
)
from treelens.plan.graph import folder_name
from treelens.plan.job import Job
from treelens.plan.models import PlannedModel
from treelens.plan.planner import Planner
from treelens.plan.settings import ScoreSettings, SeriesStep, TrainedId

_TEST_SETS = "finetune.test_sets"


@dataclass(frozen=True)
class _Run:
    """One fine-tuning of one model."""

    model: PlannedModel
    variant: Variant
    data_mode: str
    seed: int

    @property
    def folder(self) -> str:
        """Such as `all` or `value.paper.seed1`: the usual data mode and seed go unsaid."""
        parts: list[str] = [self.variant]
        if self.data_mode == "paper":
            parts.append("paper")
        if self.seed:
            parts.append(f"seed{self.seed}")
        return ".".join(parts)


def _usual_test_sets(planner: Planner, language: str) -> list[str]:
    treebanks = planner.general.treebanks
    if language in treebanks.languages and treebanks.release:
        return default_test_treebanks(language, treebanks.release)
    return []


def _test_set_name(planner: Planner, section: FinetuneSection, language: str) -> str | None:
    """The treebank that the parser is tested on for `language`. If there is none, the tables are told why."""
    reason = "no test set"
    if language in section.test_sets:
        if section.test_sets[language]:
            return section.test_sets[language]
    elif usual := _usual_test_sets(planner, language):
        for name in usual:
            if planner.treebanks.is_available(name, _TEST_SETS):
                return name
        reason = f"the mirror lacks {' and '.join(usual)}"
    planner.notes.setdefault("parser", {})[language] = reason
    return None


def _test_sets(planner: Planner, section: FinetuneSection, languages: list[str]) -> dict[str, str]:
    """By language, the stored treebank that the parser is tested on."""
    strays = set(section.test_sets) - set(planner.protocols)
    if strays:
        raise TreelensError(f"config key {_TEST_SETS}: '{min(strays)}' is not under treebanks")
    paths = {}
    for language in languages:
        name = _test_set_name(planner, section, language)
        if name is None:
            continue
        paths[language] = planner.treebanks.path(name, _TEST_SETS)
        for training in section.train_languages:
            if planner.treebanks.overlap(name, training):
                raise TreelensError(
                    f"config key {_TEST_SETS}: the test set of '{language}' is also trained on, as '{training}'"
                )
    return paths


@dataclass(frozen=True)
class _Training:
    """The files of its final weights, and of each snapshot's by step. At step 0 they are the pretrained ones."""

    weights: str
    snapshots: dict[int, str | None]


def _add_trial(
    planner: Planner,
    section: FinetuneSection,
    name: str,
    settings: FinetuneSettings,
    rate: float,
    inputs: dict[str, str],
) -> str:
    """A trial does not depend on how long the training after it is."""
    short = FinetuneSettings.taken_from(settings, epochs=1, steps=section.trial_steps, encoder_learning_rate=rate)
    name = f"{name}/rate{rate}"
    job = planner.add(TRAIN_TRIAL, name, short, inputs, checkpoint_seconds=section.checkpoint_seconds)
    planner.tabulate(job.path)
    return job.path


def _check_has_enough_sentences(planner: Planner, section: FinetuneSection, run: _Run) -> None:
    """As far as the treebanks' sizes tell. Training checks again, once it knows which sentences are too long."""
    sizes = [planner.treebanks.known_size(language) for language in section.train_languages]
    if None in sizes:
        return
    held_out = run.data_mode == HELD_OUT
    training = [size - held_out * len(held_out_positions(range(size), 0)) for size in filter(None, sizes)]
    if not sum(training):
        raise TreelensError("config key finetune.train_languages: no sentence is left to train on")
    # A trial validates on at least one sentence of each treebank.
    if len(section.learning_rates_of(run.variant)) > 1 and max(training) < 2:
        raise TreelensError("config key finetune.variant_learning_rates: there are too few sentences for a trial")
    steps = section.steps or section.epochs * math.ceil(sum(training) / section.batch_size)
    if (last := max(section.snapshots_of(run.variant), default=0)) > steps:
        raise TreelensError(f"config key finetune.snapshots: training ends at {steps}, before {last}")


def _add_training(planner: Planner, section: FinetuneSection, run: _Run, data: dict[str, str]) -> _Training:
    _check_has_enough_sentences(planner, section, run)
    rates = section.learning_rates_of(run.variant)
    settings = FinetuneSettings.taken_from(
        section,
        named=TrainedId("parser", run.model.name, run.variant, data_mode=run.data_mode, seed=run.seed),
        split_seed=planner.general.treebanks.seed,
        encoder_learning_rate=rates[0] if len(rates) == 1 else None,
        input_format=run.model.input_format,
    )
    name, inputs = f"{run.model.slug}/{run.folder}", data | {"model": run.model.pin}
    if len(rates) > 1:
        trials = {f"trial/{rate}": _add_trial(planner, section, name, settings, rate, inputs) for rate in rates}
        inputs = inputs | trials
    snapshots: dict[int, str | None] = dict.fromkeys(section.snapshots_of(run.variant))
    for step in filter(None, snapshots):
        stopping = SnapshotSettings.taken_from(settings, step=step)
        job = planner.add(
            TRAIN_SNAPSHOT, f"{name}/step{step}", stopping, inputs, checkpoint_seconds=section.checkpoint_seconds
        )
        snapshots[step] = job.path
        inputs = inputs | {"start": job.outputs["state"]}
    return _Training(planner.train(TRAIN, name, settings, inputs, section.checkpoint_seconds), snapshots)


def _attention_settings(run: _Run, pretrained: Job[ScoreSettings], model: str) -> ScoreSettings:
    """A change is measured against the pretrained model, so a variant takes its sample and its decodings."""
    before = pretrained.settings
    system = replace(before.system, model=model, variant=run.variant, data_mode=run.data_mode, seed=run.seed)
    return ScoreSettings(system, replace(before.selection, held_out=run.data_mode == "held_out"))


def _add_attention(
    planner: Planner, section: FinetuneSection, run: _Run, weights: str, pretrained: Job[ScoreSettings]
) -> None:
    decodings, inputs = planner.decodings_of(pretrained), {"weights": weights}
    settings = _attention_settings(run, pretrained, run.model.name)
    scores = add_system(planner, run.model, run.folder, settings, decodings, inputs)
    if run.variant in section.published_fit:
        add_prefix_alignment(planner, run.model, f"{run.folder}.prefix", scores, published_fit=True)


def _add_snapshots(planner: Planner, run: _Run, training: _Training, pretrained: Job[ScoreSettings]) -> None:
    decodings = planner.decodings_of(pretrained)
    series = f"{run.model.name}.{run.folder}"
    for step, weights in training.snapshots.items():
        checkpoint = SeriesStep(series, step, step_name(series, step), fine_tuned_from=run.model.name)
        planner.add_to_series(checkpoint)
        settings = _attention_settings(run, pretrained, checkpoint.model)
        inputs = {"weights": weights} if weights else {}
        add_system(planner, run.model, step_name(run.folder, step), settings, decodings, inputs)


def _add_parse(planner: Planner, run: _Run, weights: str, language: str, test_set: str) -> None:
    parser = ParserId(language, run.model.name, run.variant, run.data_mode, run.seed)
    settings = ParseSettings(parser, planner.selection(), planner.general.precision, run.model.input_format)
    inputs = {"treebank": test_set, "weights": weights, "model": run.model.pin}
    job = planner.add(PARSE, f"{run.model.slug}/{run.folder}/{folder_name(language)}", settings, inputs)
    planner.tabulate(*job.outputs.values())


def plan(planner: Planner, section: FinetuneSection) -> None:
    languages = planner.treebanks.languages(section.languages, "finetune.languages")
    snapshot_languages = section.snapshot_languages or languages
    if strays := set(snapshot_languages) - set(languages):
        raise TreelensError(f"config key finetune.snapshot_languages: '{min(strays)}' is not among its `languages`")
    data = planner.treebanks.as_inputs("train", section.train_languages, "finetune.train_languages")
    test_sets = _test_sets(planner, section, languages)
    for model in section.model:
        pretrained = {language: stored_attention(planner, model, section, language) for language in languages}
        for variant, data_mode, seed in product(section.variants, section.data_modes, section.seeds):
            run = _Run(fed_as_for_attention(planner, model, section), variant, data_mode, seed)
            training = _add_training(planner, section, run, data)
            for language in languages:
                _add_attention(planner, section, run, training.weights, pretrained[language])
                if language in snapshot_languages:
                    _add_snapshots(planner, run, training, pretrained[language])
                if language in test_sets:
                    _add_parse(planner, run, training.weights, language, test_sets[language])
