"""Word2Vec, whose vectors estimate the PMI of two words whatever their context."""

from treelens.core.decoding import Decoding
from treelens.methods.word2vec import description, outputs
from treelens.methods.word2vec.config import Word2VecSection
from treelens.methods.word2vec.plan import plan
from treelens.methods.word2vec.steps import TRAIN_WORD2VEC
from treelens.registry.method import ConfigSection, Method

DECLARED = (
    Method(
        name="word2vec",
        label="",
        description=description.WORD2VEC,
        scorer="treelens.methods.word2vec.scorer:Word2VecScorer",
        model="file",
        # Its scores are PMI less a constant, so their sign means nothing, and their absolute value even less.
        decoding=Decoding(decoder="projective"),
        traits=("pmi",),
        config=ConfigSection("word2vec", Word2VecSection, plan, repeatable=True),
        steps=(TRAIN_WORD2VEC,),
        usual_report=False,
        model_labels=outputs.MODEL_LABELS,
        training_notes=outputs.TRAINING_NOTES,
        training_title="Word2Vec",
    ),
)
