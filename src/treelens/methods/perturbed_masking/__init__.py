"""How much hiding one word moves another's hidden states, at each layer (Wu et al. 2020)."""

from treelens.core.decoding import Decoding
from treelens.methods.perturbed_masking import description
from treelens.methods.perturbed_masking.config import PerturbedMaskingSection
from treelens.methods.perturbed_masking.plan import plan
from treelens.registry.method import ConfigSection, Method, PlainText

DECLARED = (
    Method(
        name="perturbed_masking",
        label="perturbed masking",
        description=description.PERTURBED_MASKING,
        scorer="treelens.methods.perturbed_masking.scorer:ImpactScorer",
        model="transformer",
        decoding=Decoding(protocol="ravishankar2021"),
        options=("model_object",),
        max_words=250,  # as for CPMI, the work grows with the cube of a sentence's length
        sentence_costs="treelens.methods.perturbed_masking.cost:sentence_costs",
        plain_text=PlainText(needs_head=True),
        config=ConfigSection("perturbed_masking", PerturbedMaskingSection, plan, repeatable=True),
    ),
)
