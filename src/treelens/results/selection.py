"""Which of a treebank's sentences a system is given."""

from typing import NamedTuple

from treelens.core.selection import Selection
from treelens.corpus.sampling import held_out_positions, sample_positions
from treelens.errors import TreelensError, suggestion
from treelens.results.treebank import TreebankFile


class Subset(NamedTuple):
    """`name` is what the tables' `subset` column calls these positions."""

    name: str
    positions: set[int]


def _listed(treebank: TreebankFile, wanted: tuple[str, ...]) -> Subset:
    ids = {row["position"]: row["sent_id"] for row in treebank.rows(["position", "sent_id"])}
    for sent_id in wanted:
        if sent_id not in ids.values():
            raise TreelensError(f"the treebank has no sentence with id '{sent_id}'{suggestion(sent_id, ids.values())}")
    return Subset("listed", {position for position, sent_id in ids.items() if sent_id in wanted})


def _held_out_part(treebank: TreebankFile, sample: Subset, seed: int) -> Subset:
    held_out = held_out_positions(treebank.parallel_order, seed)
    if held_out <= sample.positions:
        return Subset("held_out", held_out)
    if sample.positions <= held_out:
        return sample
    # Only in a treebank whose order is not that of its translations.
    if not sample.positions & held_out:
        raise TreelensError(f"no sentence of the sample of {treebank.header.name} is held out; take a larger sample")
    return Subset(f"{sample.name}-held_out", sample.positions & held_out)


def select(treebank: TreebankFile, selection: Selection) -> Subset:
    if selection.sent_ids is not None:
        return _listed(treebank, selection.sent_ids)
    positions = sample_positions(treebank.size, selection.seed, selection.sample)
    subset = Subset("all" if len(positions) == treebank.size else f"sample-{len(positions)}", positions)
    if selection.held_out:
        subset = _held_out_part(treebank, subset, selection.seed)
    if not selection.after:
        return subset
    later = {position for position in subset.positions if position > selection.after}
    if not later:
        raise TreelensError(f"{treebank.header.name} has no sentence to score after position {selection.after}")
    return Subset(f"{subset.name}-after-{selection.after}".removeprefix("all-"), later)
