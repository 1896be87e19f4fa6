"""Trees that owe nothing to a model: what a method has to beat."""

from treelens.methods.baselines.config import BaselinesSection
from treelens.methods.baselines.plan import SCORE_BASELINE, plan
from treelens.registry.method import ConfigSection, Method

DECLARED = (
    Method(
        name="adjacent",
        label="Adjacent",
        scorer="treelens.methods.baselines.adjacent:AdjacentScorer",
        config=ConfigSection("baselines", BaselinesSection, plan, always=True),
        steps=(SCORE_BASELINE,),
    ),
    Method(
        name="random",
        label="Random",
        scorer="treelens.methods.baselines.random:RandomScorer",
        options=("seed",),
        config=None,
    ),
    Method(
        name="length_matched",
        label="Length-matched",
        scorer="treelens.methods.baselines.length_matched:LengthMatchedScorer",
        options=("seed",),
        config=None,
    ),
)
