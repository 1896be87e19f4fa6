"""UUAS by channel, for imported stacks of matrices."""

from treelens.report.heat_map import heat_map
from treelens.report.items import Items
from treelens.report.rows import ONE_SYSTEM
from treelens.report.stored import StoredTables


def items(tables: StoredTables) -> Items:
    uuas = tables.headlines("uuas")
    channels = uuas[(uuas["method"] == "imported") & uuas["layer"].notna()]
    # Each language has a file of its own, so one may have heads and another layers.
    channels = channels.assign(has_heads=channels["head"].notna())
    for _, rows, corpus in tables.by_corpus(channels, [*ONE_SYSTEM, "has_heads"]):
        yield heat_map(tables, rows, corpus)
