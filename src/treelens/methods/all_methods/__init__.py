"""Every method that ran on a model, on the same sentences and under one protocol. It scores nothing itself."""

from treelens.methods.all_methods import outputs
from treelens.methods.all_methods.plan import DECODE_FOR_COMPARISON, AllMethodsSection, plan
from treelens.registry.method import ConfigSection, Method

DECLARED = (
    Method(
        name="all_methods",
        label="",
        config=ConfigSection("all_methods", AllMethodsSection, plan, always=True),
        steps=(DECODE_FOR_COMPARISON,),
        tables=outputs.TABLES,
        report=outputs.REPORT,
    ),
)
