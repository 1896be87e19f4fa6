"""Its figures in the report. A system with one channel is shown with CPMI's kin."""

from treelens.registry.method import ReportSection

REPORT = (ReportSection("Controls and comparisons", "treelens.methods.imported.report:items", order=61),)
