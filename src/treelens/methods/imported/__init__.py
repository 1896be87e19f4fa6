"""Matrices that were computed elsewhere."""

from treelens.methods.imported import description, outputs
from treelens.methods.imported.config import ImportedParameters, ImportedSection
from treelens.methods.imported.plan import plan
from treelens.registry.method import ConfigSection, Method

DECLARED = (
    Method(
        name="imported",
        label="",
        description=description.IMPORTED,
        scorer="treelens.methods.imported.scorer:ImportedScorer",
        model="file",
        parameters=ImportedParameters,
        config=ConfigSection("imported", ImportedSection, plan, repeatable=True),
        report=outputs.REPORT,
        usual_report=False,
    ),
)
