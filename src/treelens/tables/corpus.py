"""The tables about the treebanks: their sizes, their gold arcs, and the sentences that were left out."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from treelens.evaluation.protocols import gold_tree
from treelens.registry.tables import SKIPPED, TREEBANKS
from treelens.results.comparison import Comparison
from treelens.store.tables import Rows
from treelens.tables.aggregation import Aggregation


def offsets(comparison: Comparison) -> Iterator[Rows]:
    protocols = {reading.decoding.protocol for system in comparison.systems for reading in system.readings}
    for protocol in sorted(protocols):
        arcs: Counter[tuple[str, int]] = Counter()
        for sentence in comparison.treebank.sentences(comparison.positions(comparison.subset)):
            gold = gold_tree(sentence, protocol, comparison.keep_subtypes)
            arcs.update(zip(gold.relations, gold.offsets.tolist(), strict=True))
        rows = pd.DataFrame(
            [(relation, offset, count) for (relation, offset), count in sorted(arcs.items())],
            columns=["relation", "offset", "count"],
        )
        share = rows["count"] / rows.groupby("relation")["count"].transform("sum")
        yield rows.assign(language=comparison.language, protocol=protocol, subset=comparison.subset, share=share)


def _word_shares(comparison: Comparison) -> dict[str, dict[str, float]]:
    """By model, the shares of words that it does not know and that share a piece.

    The first is from its system that saw the most sentences. The second is its highest, since some methods give each
    word pieces of its own.
    """
    shares: dict[str, dict[str, float]] = {}
    for system in sorted(comparison.systems, key=lambda system: len(system.sentences)):
        if system.id.model and system.id.unknown_share is not None:
            sharing = system.sentences["sharing_words"].sum() / max(1, system.sentences["words"].sum())
            so_far = shares.get(system.id.model, {}).get("sharing_share", 0)
            shares[system.id.model] = {"unknown_share": system.id.unknown_share, "sharing_share": max(sharing, so_far)}
    return shares


def treebanks(comparison: Comparison) -> Iterator[Rows]:
    """A row for each model that has a vocabulary, or one row if none has."""
    treebank = comparison.treebank
    description = {
        "language": comparison.language,
        "treebank": treebank.header.name,
        "release": treebank.header.release,
        "licence": treebank.header.licence,
        "note": treebank.header.note,
        "sentences": treebank.size,
        "words": sum(len(sentence.words) for sentence in treebank.sentences()),
        "invalid": len(treebank.invalid()),
    }
    shares = _word_shares(comparison)
    if shares:
        yield [description | {"model": model} | shares[model] for model in sorted(shares)]
    else:
        yield [description | {"model": None, "unknown_share": None, "sharing_share": None}]


def with_missing_treebanks(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    yield from built
    nulls = dict.fromkeys(TREEBANKS.column_names)
    yield [nulls | {"language": language, "note": note} for language, note in aggregation.notes(TREEBANKS).items()]


def skipped(comparison: Comparison) -> Iterator[Rows]:
    """The invalid sentences, those that a further annotation lacks, and those that each system skipped."""
    no_system = dict.fromkeys(SKIPPED.column_names) | {"language": comparison.language}
    for each in [comparison, *comparison.annotated]:
        for sentence in each.treebank.invalid():
            about = {"position": sentence.position, "sent_id": sentence.sent_id, "reason": sentence.reason}
            yield [no_system | about | {"annotation": each.annotation}]
    for system in comparison.systems:
        rows = system.sentences.dropna(subset="skipped")
        yield rows[["position", "sent_id"]].assign(reason=rows["skipped"], annotation=None, **system.id.columns())


def with_skipped_in_training(built: list[Rows], aggregation: Aggregation) -> Iterator[Rows]:
    yield from built
    yield from aggregation.written_by_jobs(SKIPPED)
