"""CPMI from word-level recurrent language models, which are trained here."""

from treelens.core.decoding import Decoding
from treelens.methods.lstm import description, outputs
from treelens.methods.lstm.config import LstmSection
from treelens.methods.lstm.plan import plan
from treelens.methods.lstm.steps import SCORE_LSTM, TRAIN_LSTM
from treelens.registry.method import ConfigSection, Method

DECLARED = (
    Method(
        name="lstm",
        label="",
        description=description.LSTM,
        scorer="treelens.methods.lstm.scorer:LstmScorer",
        model="file",
        decoding=Decoding(decoder="projective", absolute=True),
        traits=("pmi", "likelihood"),
        max_words=400,
        config=ConfigSection("lstm", LstmSection, plan),
        steps=(TRAIN_LSTM, SCORE_LSTM),
        usual_report=False,
        model_labels=outputs.MODEL_LABELS,
        training_notes=outputs.TRAINING_NOTES,
        training_title="language models",
    ),
)
