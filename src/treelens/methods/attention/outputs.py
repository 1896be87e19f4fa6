"""Its tables and its sections of the report."""

TABLES = ()
REPORT = ()
