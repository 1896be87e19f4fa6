"""CPMI between a word's part of speech and the other words, read by a trained probe (Hoover et al. 2021)."""

from treelens.core.decoding import Decoding
from treelens.methods.cpmi.plan import MAX_WORDS
from treelens.methods.pos_cpmi import description, outputs
from treelens.methods.pos_cpmi.config import PosCpmiSection
from treelens.methods.pos_cpmi.plan import plan
from treelens.methods.pos_cpmi.steps import TRAIN_PROBE
from treelens.registry.method import ConfigSection, Method

DECLARED = (
    Method(
        name="pos_cpmi",
        label="POS-CPMI",
        description=description.POS_CPMI,
        scorer="treelens.methods.pos_cpmi.scorer:PosCpmiScorer",
        model="transformer",
        decoding=Decoding(decoder="projective", absolute=True),
        traits=("pmi",),
        options=("context_words", "probe"),
        max_words=MAX_WORDS,
        sentence_costs="treelens.methods.cpmi.cost:sentence_costs",
        config=ConfigSection("pos_cpmi", PosCpmiSection, plan, repeatable=True),
        steps=(TRAIN_PROBE,),
        report=outputs.REPORT,
        usual_report=False,
        training_title="probes",
    ),
)
