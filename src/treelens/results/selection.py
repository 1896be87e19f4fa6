"""Which of a treebank's sentences a system is given."""

from collections.abc import Mapping
from typing import Any

from treelens.corpus.sampling import choose_positions, subset_name
from treelens.errors import TreelensError, suggestion
from treelens.results.treebank import TreebankFile


def chosen(treebank: TreebankFile, selection: Mapping[str, Any]) -> tuple[str, set[int]]:
    """(the subset's name, its positions). `selection` is either `sent_ids`, or the arguments of `choose_positions`."""
    if "sent_ids" in selection:
        ids = {row["position"]: row["sent_id"] for row in treebank.rows(["position", "sent_id"])}
        for sent_id in set(selection["sent_ids"]) - set(ids.values()):
            raise TreelensError(f"the treebank has no sentence with id '{sent_id}'{suggestion(sent_id, ids.values())}")
        return "listed", {position for position, sent_id in ids.items() if sent_id in selection["sent_ids"]}
    if not (positions := choose_positions(treebank.size, **selection)):
        raise TreelensError(f"{treebank.header['name']} has no sentence to score after position {selection['after']}")
    return subset_name(treebank.size, **{key: value for key, value in selection.items() if key != "seed"}), positions
