"""The jobs that train each recurrent language model and score with it."""

from treelens.core.system import SystemId
from treelens.jobs.settings import TrainedId
from treelens.methods.lstm.config import LstmSection
from treelens.methods.lstm.settings import LstmSettings
from treelens.methods.lstm.steps import SCORE_LSTM, TRAIN_LSTM
from treelens.planning.planner import Planner
from treelens.training.plan import add_word_model_system, validation_inputs, word_model_inputs, word_model_name


def _settings(section: LstmSection, architecture: str) -> LstmSettings:
    return LstmSettings(
        named=TrainedId("lstm", architecture),
        seed=section.seed,
        lowercase=section.lowercase,
        min_count=section.min_count,
        vocabulary=section.vocabulary,
        embedding_size=section.embedding_size,
        hidden_size=section.hidden_size,
        layers=section.layers,
        chunk_size=section.chunk_size,
        dropout=section.dropout,
        mask_rate=section.mask_rate,
        distance_weight=section.distance_weight,
        epochs=section.epochs,
        patience=section.patience,
        batch_size=section.batch_size,
        learning_rate=section.learning_rate,
    )


def plan(planner: Planner, section: LstmSection) -> None:
    inputs = word_model_inputs(planner, section, "lstm") | validation_inputs(planner, section, "lstm")
    learnt_from = section.train + section.validation
    languages = planner.treebanks.not_trained_on(section.languages, learnt_from, "lstm.languages")
    for architecture in section.models:
        settings = _settings(section, architecture)
        weights = planner.train(TRAIN_LSTM, architecture, settings, inputs, section.checkpoint_seconds)
        for language in languages:
            name, system = word_model_name(architecture, language), SystemId(language, "lstm", architecture)
            add_word_model_system(planner, section, SCORE_LSTM, name, system, weights)
