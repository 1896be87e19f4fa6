"""Contextual pointwise mutual information between words (Hoover et al. 2021)."""

from treelens.core.decoding import Decoding
from treelens.methods.cpmi import description, outputs
from treelens.methods.cpmi.config import CpmiSection
from treelens.methods.cpmi.plan import MAX_WORDS, plan
from treelens.registry.method import ConfigSection, Method, PlainText

DECLARED = (
    Method(
        name="cpmi",
        label="CPMI",
        description=description.CPMI,
        scorer="treelens.methods.cpmi.scorer:CpmiScorer",
        model="transformer",
        decoding=Decoding(decoder="projective", absolute=True),
        traits=("pmi", "likelihood"),
        options=("context_words", "model_object"),
        max_words=MAX_WORDS,
        sentence_costs="treelens.methods.cpmi.cost:sentence_costs",
        plain_text=PlainText(),
        config=ConfigSection("cpmi", CpmiSection, plan, repeatable=True),
        tables=outputs.TABLES,
        report=outputs.REPORT,
        usual_report=False,
    ),
)
