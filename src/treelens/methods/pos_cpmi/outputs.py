"""Its table in the report."""

from treelens.registry.method import ReportSection

REPORT = (ReportSection("CPMI and its kin", "treelens.methods.pos_cpmi.report:items", order=31),)
