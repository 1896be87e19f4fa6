"""Every attention head's word-by-word matrix (Ravishankar et al. 2021, section 3.2)."""

from treelens.core.decoding import Decoding
from treelens.methods.attention import description, outputs
from treelens.methods.attention.config import AttentionKeys, AttentionSection
from treelens.methods.attention.head_targets import HEAD_SCORES, HEAD_TREES, head_job
from treelens.methods.attention.plan import plan
from treelens.methods.attention.steps import ANALYSE_HEADS, DECODE_LOWER_TRIANGLE
from treelens.registry.method import ConfigSection, Method, PlainText

_DECODING = Decoding(protocol="ravishankar2021", decoder="mst", symmetrisation="product")

DECLARED = (
    Method(
        name="attention",
        label="attention",
        description=description.ATTENTION,
        scorer="treelens.methods.attention.scorer:AttentionScorer",
        model="transformer",
        decoding=_DECODING,
        parameters=AttentionKeys,
        options=("random_weights", "model_object"),
        plain_text=PlainText(needs_head=True, is_default=True),
        config=ConfigSection("attention", AttentionSection, plan, repeatable=True),
        steps=(HEAD_TREES, HEAD_SCORES, ANALYSE_HEADS, DECODE_LOWER_TRIANGLE),
        analyses=(ANALYSE_HEADS,),
        on_request=head_job,
        tables=outputs.TABLES,
        report=outputs.REPORT,
        usual_report=False,
    ),
    Method(
        name="prefix_attention",
        label="prefix-aligned attention",
        description=description.PREFIX_ATTENTION,
        scorer="treelens.methods.attention.prefix_scorer:PrefixScorer",
        model="transformer",
        decoding=_DECODING,
        parameters=AttentionKeys,
        options=("random_weights", "model_object"),
        traits=("diagnostic",),
        config=None,
        usual_report=False,
        caveat="Prefix alignment is a diagnostic, and wrong on purpose.",
    ),
)
