"""The explorer's data: a script for each system, which the page loads only when that system is chosen."""

import base64
import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from treelens.drawing.diagram import Diagram
from treelens.report import wording
from treelens.report.items import groups
from treelens.report.study import Study
from treelens.store.tables import SYSTEM

_KEY = [*SYSTEM, "protocol"]


def _sentence(row: Any) -> dict[str, Any]:
    words = list(row["forms"])
    gold = zip(row["gold_dependents"].tolist(), row["gold_heads"].tolist(), row["gold_relations"], strict=True)
    return {
        **{"position": row["position"], "id": row["sent_id"], "words": words, "gold": list(gold)},
        **{"rtl": Diagram(words, ()).right_to_left, "heads": row["decoded_heads"].tolist()},
        "shades": base64.b64encode(row["shades"]).decode(),
        **{name: [float(f"{value:.3g}") for value in row[name]] for name in ("lowest", "highest")},
    }


def _key(row: pd.Series) -> tuple[str, ...]:
    return tuple(wording.text(row[name]) for name in _KEY)


def scripts(study: Study) -> Iterator[tuple[dict[str, str], str]]:
    """(the entry in the page's menus, its script). Systems with a model come first."""
    scores = {_key(first): rows for first, rows in groups(study["uuas"], _KEY)}
    found = sorted(groups(study["excerpts"], _KEY), key=lambda group: pd.isna(group[0]["model"]))
    for index, (first, rows) in enumerate(found, 1):
        entry = {"language": first["language"], "system": wording.system_name(first), "protocol": first["protocol"]}
        entry["file"] = f"{index}.js"
        heads = scores[_key(first)].drop_duplicates(["layer", "head"])
        channels = [
            [None if pd.isna(value) else value for value in (row["layer"], row["head"], round(100 * row["uuas"], 1))]
            for row in heads[["layer", "head", "uuas"]].to_dict("records")
        ]
        content = {"channels": channels, "sentences": list(map(_sentence, rows.to_dict("records")))}
        yield entry, f"treelensLoaded({json.dumps(entry['file'])}, {json.dumps(content, separators=(',', ':'))});\n"
