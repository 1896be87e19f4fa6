"""Verifies a lineage, and recounts one number of it."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from treelens.audit import show
from treelens.audit.lineage import Lineage
from treelens.errors import TreelensError, log

_MOST_FAULTS = 20
_REPAIR = "To make these files again, run the command that wrote them; `treelens plan` says what a study would redo."


def _refusal(faults: list[str]) -> TreelensError:
    listed = faults[:_MOST_FAULTS]
    if len(faults) > _MOST_FAULTS:
        listed.append(f"and {len(faults) - _MOST_FAULTS} more, which --tree shows")
    return TreelensError("\nerror: ".join(listed) + f"\n{_REPAIR}")


def audit(path: Path, row: Mapping[str, str], as_json: bool, as_tree: bool) -> None:
    """`row` gives the columns' values by which to choose a number to recount, if any."""
    lineage = Lineage(path)
    content = show.as_json(lineage) if as_json else {}
    lines: Iterable[str] = show.as_tree(lineage) if as_tree else show.as_summary(lineage)
    faults = [f"{node.path} is {node.status}: {node.cause}" for node in lineage.faults()]
    if row and not faults:
        from treelens.audit import explain  # which imports pandas

        explained = explain.explain(path, row)
        content["explained"] = explained
        lines = explain.as_text(explained)
        if not explained["agrees"]:
            faults.append(f"{path}: the recount differs from the stored row")
    print(json.dumps(content | {"verified": not faults}, indent=1) if as_json else "\n".join(lines), flush=True)
    if faults:
        raise _refusal(faults)
    log.info("verified: %d files", sum(node.status != "elsewhere" for node in lineage.nodes.values()))
