"""The mean of each layer's attention heads."""

from treelens.core.decoding import Decoding
from treelens.methods.attention.config import AttentionKeys
from treelens.methods.attention.steps import ANALYSE_HEADS
from treelens.methods.layer_attention import description
from treelens.methods.layer_attention.plan import LayerAttentionSection, plan
from treelens.registry.method import ConfigSection, Method, PlainText

DECLARED = (
    Method(
        name="layer_attention",
        label="mean attention",
        description=description.LAYER_ATTENTION,
        scorer="treelens.methods.layer_attention.scorer:LayerMeanScorer",
        model="transformer",
        decoding=Decoding(protocol="ravishankar2021", decoder="mst", symmetrisation="product"),
        parameters=AttentionKeys,
        options=("random_weights", "model_object"),
        plain_text=PlainText(needs_head=True),
        config=ConfigSection("layer_attention", LayerAttentionSection, plan, repeatable=True),
        analyses=(ANALYSE_HEADS,),
    ),
)
