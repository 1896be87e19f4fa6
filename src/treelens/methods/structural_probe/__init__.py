"""A structural probe (Hewitt and Manning 2019), with DepProbe's labels and root (Müller-Eberstein et al. 2022)."""

from treelens.core.decoding import Decoding
from treelens.methods.structural_probe import description, outputs
from treelens.methods.structural_probe.config import StructuralProbeSection
from treelens.methods.structural_probe.plan import METHOD, plan
from treelens.methods.structural_probe.steps import CORRELATE_DISTANCES, HIDDEN_STATES, TRAIN_STRUCTURAL_PROBE
from treelens.registry.method import ConfigSection, Method

DECLARED = (
    Method(
        name=METHOD,
        label="structural probe",
        description=description.STRUCTURAL_PROBE,
        scorer="treelens.methods.structural_probe.scorer:StructuralProbeScorer",
        model="transformer",
        decoding=Decoding(protocol="ravishankar2021"),
        traits=("predicts_relations",),
        options=("probe", "allow_overlap", "random_weights"),
        config=ConfigSection(METHOD, StructuralProbeSection, plan, repeatable=True),
        steps=(HIDDEN_STATES, TRAIN_STRUCTURAL_PROBE),
        analyses=(CORRELATE_DISTANCES,),
        tables=outputs.TABLES,
        report=outputs.REPORT,
        usual_report=False,
        training_title="structural probes",
        caveat="A structural probe is supervised: its weights were learnt from gold trees.",
    ),
)
