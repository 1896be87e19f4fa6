"""Every attention head's word-by-word matrix (Ravishankar et al. 2021, section 3.2)."""

from treelens.core.decoding import Decoding
from treelens.methods.attention import outputs
from treelens.methods.attention.config import AttentionSection
from treelens.methods.attention.plan import plan
from treelens.registry.method import ConfigSection, Method

_DECODING = Decoding(protocol="ravishankar2021", decoder="mst", symmetrisation="product")

DECLARED = (
    Method(
        name="attention",
        label="attention",
        scorer="treelens.methods.attention.scorer:AttentionScorer",
        model="transformer",
        decoding=_DECODING,
        options=("random_weights", "model_object"),
        config=ConfigSection("attention", AttentionSection, plan, repeatable=True),
        tables=outputs.TABLES,
        report=outputs.REPORT,
    ),
    Method(
        name="prefix_attention",
        label="prefix-aligned attention",
        scorer="treelens.methods.attention.prefix_scorer:PrefixScorer",
        model="transformer",
        decoding=_DECODING,
        options=("random_weights", "model_object"),
        config=None,
        caveat="Prefix alignment is a diagnostic, and wrong on purpose.",
    ),
)
