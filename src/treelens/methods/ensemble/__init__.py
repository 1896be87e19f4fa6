"""A weighted sum of a model's attention heads. The model is unchanged, but the weights are learnt from gold trees."""

from treelens.methods.ensemble import description, outputs
from treelens.methods.ensemble.config import EnsembleSection
from treelens.methods.ensemble.plan import plan
from treelens.methods.ensemble.steps import TRAIN_ENSEMBLE
from treelens.registry.method import ConfigSection, Method, PlainText

DECLARED = (
    Method(
        name="ensemble",
        label="ensemble",
        description=description.ENSEMBLE,
        scorer="treelens.methods.ensemble.scorer:EnsembleScorer",
        model="transformer",
        traits=("predicts_heads",),
        options=("probe", "allow_overlap", "random_weights"),
        # It was weighted with punctuation, and is best decoded so.
        plain_text=PlainText(is_default=True, protocol="ravishankar2021", decoder="projective"),
        config=ConfigSection("ensemble", EnsembleSection, plan),
        steps=(TRAIN_ENSEMBLE,),
        system_columns=outputs.SYSTEM_COLUMNS,
        report=outputs.REPORT,
        usual_report=False,
        detail_labels=outputs.DETAIL_LABELS,
        training_title="ensembles",
        caveat="The ensemble is a supervised probe: its weights were learnt from gold trees.",
    ),
)
