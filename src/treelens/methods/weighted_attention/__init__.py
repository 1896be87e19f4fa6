"""Each head's attention, times the length of the vector that it carries (Kobayashi et al. 2020)."""

from treelens.core.decoding import Decoding
from treelens.methods.attention.config import AttentionKeys, HeadsSection
from treelens.methods.attention.steps import ANALYSE_HEADS
from treelens.methods.weighted_attention import description
from treelens.methods.weighted_attention.plan import plan
from treelens.registry.method import ConfigSection, Method, PlainText

DECLARED = (
    Method(
        name="weighted_attention",
        label="value-weighted attention",
        description=description.WEIGHTED_ATTENTION,
        scorer="treelens.methods.weighted_attention.scorer:WeightedAttentionScorer",
        model="transformer",
        decoding=Decoding(protocol="ravishankar2021", decoder="mst", symmetrisation="product"),
        parameters=AttentionKeys,
        options=("random_weights", "model_object"),
        plain_text=PlainText(needs_head=True),
        config=ConfigSection("weighted_attention", HeadsSection, plan, repeatable=True),
        analyses=(ANALYSE_HEADS,),
    ),
)
