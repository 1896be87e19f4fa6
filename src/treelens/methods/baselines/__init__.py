"""Trees that owe nothing to a model: what a method has to beat."""

from treelens.methods.baselines import description, outputs
from treelens.methods.baselines.config import BaselinesSection
from treelens.methods.baselines.plan import SCORE_BASELINE, plan
from treelens.registry.method import ConfigSection, Method

DECLARED = (
    Method(
        name="adjacent",
        label="Adjacent",
        description=description.ADJACENT,
        scorer="treelens.methods.baselines.adjacent:AdjacentScorer",
        traits=("baseline",),
        config=ConfigSection("baselines", BaselinesSection, plan, always=True),
        steps=(SCORE_BASELINE,),
        report=outputs.REPORT,
    ),
    Method(
        name="random",
        label="Random",
        description=description.RANDOM,
        scorer="treelens.methods.baselines.random:RandomScorer",
        traits=("baseline",),
        options=("seed",),
        config=None,
        system_columns=(outputs.RANDOM_COLUMN,),
    ),
    Method(
        name="length_matched",
        label="Length-matched",
        description=description.LENGTH_MATCHED,
        scorer="treelens.methods.baselines.length_matched:LengthMatchedScorer",
        traits=("baseline", "follows_gold"),
        options=("seed",),
        config=None,
        system_columns=(outputs.LENGTH_MATCHED_COLUMN,),
    ),
)
