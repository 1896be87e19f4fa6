"""UUAS by channel, for imported stacks of matrices."""

from treelens.report.heat_map import heat_map
from treelens.report.items import Items
from treelens.report.stored import StoredTables


def items(tables: StoredTables) -> Items:
    uuas = tables.headlines("uuas")
    channels = uuas[(uuas["method"] == "imported") & uuas["layer"].notna()]
    for _, rows, corpus in tables.over_languages(channels):
        yield heat_map(tables, rows, corpus)
