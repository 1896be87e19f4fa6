"""The jobs that read a system's stored attention, beside decoding it."""

from treelens.jobs.settings import DecodeSettings, NoSettings
from treelens.jobs.step import Step, streaming
from treelens.jobs.steps import SYSTEM

ANALYSE_HEADS = Step(
    "analyse_heads",
    "treelens.methods.attention.analyse:run",
    NoSettings,
    {name: f"{SYSTEM}/{name}.parquet" for name in ("directed", "directed_heads", "most_attended", "sinks")},
    resources=streaming,
)
DECODE_LOWER_TRIANGLE = Step(
    "decode_lower_triangle",
    "treelens.stages.further_trees:run",
    DecodeSettings,
    {"trees": f"{SYSTEM}/lower_triangle.parquet"},
    resources=streaming,
)
