"""Word2Vec's jobs, with the user's own vectors or with ones that are trained here."""

from treelens.core.system import SystemId
from treelens.jobs.settings import TrainedId
from treelens.jobs.steps import SCORE_LIGHT
from treelens.methods.word2vec.config import Word2VecSection
from treelens.methods.word2vec.settings import Word2VecSettings
from treelens.methods.word2vec.steps import TRAIN_WORD2VEC
from treelens.planning.graph import folder_name
from treelens.planning.planner import Planner
from treelens.training.plan import add_word_model_system, word_model_inputs, word_model_name


def _add_training(planner: Planner, section: Word2VecSection, model: str) -> str:
    settings = Word2VecSettings(
        named=TrainedId("word2vec", model),
        seed=section.seed,
        lowercase=section.lowercase,
        min_count=section.min_count,
        embedding_size=section.embedding_size,
        epochs=section.epochs,
        window=section.window,
        negative=section.negative,
        workers=section.workers,
        subsampling=section.subsampling,
        corpus_share=section.corpus_share,
    )
    inputs = word_model_inputs(planner, section, "word2vec")
    return planner.train(TRAIN_WORD2VEC, folder_name(model), settings, inputs, section.checkpoint_seconds)


def plan(planner: Planner, section: Word2VecSection) -> None:
    model = section.model or section.name or "word2vec"
    vectors = planner.file(model, "word2vec.model") if section.model else _add_training(planner, section, model)
    for language in planner.treebanks.not_trained_on(section.languages, section.train, "word2vec.languages"):
        name = f"word2vec/{word_model_name(model, language)}"
        add_word_model_system(planner, section, SCORE_LIGHT, name, SystemId(language, "word2vec", model), vectors)
