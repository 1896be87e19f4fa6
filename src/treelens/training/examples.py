"""Sentences for a parser or a probe, and the rows that account for those that the model cannot be given."""

from collections.abc import Container, Mapping
from typing import Any

from treelens.errors import log
from treelens.models.alignment import Aligner
from treelens.results.treebank import TreebankFile
from treelens.store.tables import SYSTEM
from treelens.training.parser import Example


def examples(
    treebank: TreebankFile, positions: Container[int], aligner: Aligner, named: Mapping[str, Any]
) -> tuple[list[Example], list[dict[str, Any]]]:
    """(examples, rows of the `skipped` table)"""
    named = dict.fromkeys(SYSTEM) | {"language": treebank.header["language"], **named}
    kept = []
    skipped = [named | row | {"reason": row["invalid"]} for row in treebank.invalid() if row["position"] in positions]
    for sentence in treebank.sentences(positions):
        if reason := aligner.too_long(aligned := aligner.align(sentence.words)):
            log.warning("warning: %s: skipping sentence %s: %s", treebank.header["name"], sentence.sent_id, reason)
            skipped.append(named | {"position": sentence.position, "sent_id": sentence.sent_id, "reason": reason})
        else:
            kept.append(Example(sentence, aligned))
    return kept, skipped
