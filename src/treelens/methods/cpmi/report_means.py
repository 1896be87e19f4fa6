"""The mean over languages, beside that of the counts which Hoover et al. (2021) released for the same languages."""

import pandas as pd

from treelens.core.columns import SCORER, SUBSET
from treelens.core.table import names
from treelens.methods.cpmi import published
from treelens.report import wording
from treelens.report.differences import cautions
from treelens.report.items import Cell, Items, TextTable, formatted, slug, text_frame
from treelens.report.rows import Row, matching, records
from treelens.report.stored import StoredTables

_COLUMNS: dict[str, Cell] = {
    "Counts": "source",
    "Languages": lambda row: str(len(row["languages"])),
    "Sentences": formatted("sentences", wording.number, ",.0f"),
    "UUAS": "uuas",
    "95% interval": wording.interval,
    "Adjacent": "adjacent",
    "Margin": formatted("margin", wording.points),
    "Its interval": lambda row: wording.points_interval(row.get("margin_low"), row.get("margin_high")),
    "Languages above adjacent": "above_adjacent",
}


def _released(mean: Row) -> Row | None:
    """The same row from the released counts, if they cover its system, its decoding and all its languages."""
    column = (mean["absolute"], mean["decoder"])
    for language in mean["languages"]:
        if not published.was_released(mean | {"language": language}) or (column, language) not in published.RELEASED:
            return None
    uuas = pd.Series([published.RELEASED[column, language] for language in mean["languages"]])
    adjacent = pd.Series([published.RELEASED["adjacent", language] for language in mean["languages"]])
    return {
        "source": "Released",
        "languages": mean["languages"],
        "sentences": published.RELEASED_SENTENCES * len(uuas),
        "uuas": uuas.mean(),
        "adjacent": adjacent.mean(),
        "margin": (uuas - adjacent).mean(),
        "above_adjacent": (uuas > adjacent).sum(),
    }


def items(tables: StoredTables) -> Items:
    for mean in records(tables.all_rows("cpmi_means")):
        systems = matching(tables.headlines("systems"), mean, [*names(SCORER, SUBSET), "protocol"])
        shown, warnings = [mean | {"source": "Ours"}], []
        if released := _released(mean):
            shown.append(released)
            warnings = cautions(published.differences(tables, row) for row in records(systems))
        label = tables.labels.system(mean, implied="cpmi")
        yield TextTable(
            slug("mean", label, mean["subset"], mean["protocol"]),
            f"The mean over languages: {label}, {mean['subset']}",
            "Each language counts equally. The intervals resample a sentence together with its translations.",
            ["cpmi_means"],
            text_frame(pd.DataFrame(shown), _COLUMNS),
            cautions=warnings,
            rows=systems,
        )
