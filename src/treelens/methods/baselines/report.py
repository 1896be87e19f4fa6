"""The opening line of a study that has nothing but baselines."""

from collections.abc import Iterator

from treelens.report.findings import mean_score, where
from treelens.report.rows import groups, is_baseline
from treelens.report.stored import StoredTables


def findings(tables: StoredTables) -> Iterator[str]:
    systems = tables.headlines("systems", with_series=True)
    if not is_baseline(systems).all():
        return
    adjacent = systems[systems["method"] == "adjacent"].dropna(subset="uuas")
    for _, rows in groups(adjacent, ["protocol"]):
        yield f"Joining adjacent words scores {mean_score(rows)} {where(rows)}."
