"""A weighted sum of a model's attention heads. The model is unchanged, but the weights are learnt from gold trees."""

from treelens.methods.ensemble import outputs
from treelens.methods.ensemble.config import EnsembleSection
from treelens.methods.ensemble.plan import plan
from treelens.methods.ensemble.steps import TRAIN_ENSEMBLE
from treelens.registry.method import ConfigSection, Method

DECLARED = (
    Method(
        name="ensemble",
        label="ensemble",
        scorer="treelens.methods.ensemble.scorer:EnsembleScorer",
        model="transformer",
        options=("probe", "allow_overlap", "random_weights"),
        config=ConfigSection("ensemble", EnsembleSection, plan),
        steps=(TRAIN_ENSEMBLE,),
        tables=outputs.TABLES,
        report=outputs.REPORT,
        training_title="ensembles",
        caveat="The ensemble is a supervised probe: its weights were learnt from gold trees.",
    ),
)
