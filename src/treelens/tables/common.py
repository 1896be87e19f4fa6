"""The tables that every study has."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from treelens.evaluation.counted import Counted, best_rows
from treelens.evaluation.protocols import gold_tree
from treelens.results.comparison import Comparison
from treelens.results.system import StoredSystem
from treelens.store.tables import WAY

Rows = Iterator[pd.DataFrame]


def with_models(comparison: Comparison, *methods: str) -> list[StoredSystem]:
    return [s for s in comparison.systems if s.named["model"] and (not methods or s.named["method"] in methods)]


def counted(comparison: Comparison, *methods: str) -> list[Counted]:
    """The systems with a model, each on the sentences that it was given."""
    return [comparison.count(system, system.subset) for system in with_models(comparison, *methods)]


def baselines(comparison: Comparison, subset: str, method: str | None = None) -> list[Counted]:
    chosen = [s for s in comparison.systems if not s.named["model"] and method in (None, s.named["method"])]
    return [comparison.count(system, subset) for system in chosen]


def everything(comparison: Comparison) -> list[Counted]:
    """Those systems, and the baselines on every set of sentences that one of them was given."""
    models = counted(comparison)
    subsets = list(dict.fromkeys(system.subset for system in models)) or [comparison.subset]
    return [baseline for subset in subsets for baseline in baselines(comparison, subset)] + models


def uuas(comparison: Comparison) -> Rows:
    return (system.uuas for system in everything(comparison))


def relations(comparison: Comparison) -> Rows:
    return (best_rows(system.relations, [*WAY, "relation"]) for system in everything(comparison))


def arc_lengths(comparison: Comparison) -> Rows:
    return (system.arc_lengths for system in everything(comparison))


def offsets(comparison: Comparison) -> Rows:
    protocols = {reading["protocol"] for system in comparison.systems for reading in system.readings}
    for protocol in sorted(protocols):
        seen: Counter[tuple[str, int]] = Counter()
        for sentence in comparison.treebank.sentences(comparison.positions(comparison.subset)):
            gold = gold_tree(sentence, protocol)
            seen.update(zip(gold.relations, gold.offsets.tolist(), strict=True))
        rows = pd.DataFrame([(*key, n) for key, n in sorted(seen.items())], columns=["relation", "offset", "count"])
        share = rows["count"] / rows.groupby("relation")["count"].transform("sum")
        yield rows.assign(language=comparison.language, protocol=protocol, subset=comparison.subset, share=share)


def treebanks(comparison: Comparison) -> Rows:
    treebank = comparison.treebank
    about = {
        **{name: treebank.header[name] for name in ("language", "release", "licence", "note")},
        "treebank": treebank.header["name"],
        "sentences": treebank.size,
        "words": sum(len(sentence.words) for sentence in treebank.sentences()),
        "invalid": len(treebank.invalid()),
    }
    # Of a model's systems, the one that saw the most sentences gives its share.
    counting = [system for system in with_models(comparison) if system.sentences["unknown_words"].notna().any()]
    widest = {system.named["model"]: system.sentences for system in sorted(counting, key=lambda s: len(s.sentences))}
    shares = {model: seen["unknown_words"].sum() / max(1, seen["words"].sum()) for model, seen in widest.items()}
    yield pd.DataFrame([about | {"model": m, "unknown_share": shares.get(m)} for m in sorted(shares) or [None]])


def skipped(comparison: Comparison) -> Rows:
    invalid = pd.DataFrame(comparison.treebank.invalid()).rename(columns={"invalid": "reason"})
    yield invalid.assign(language=comparison.language)
    for system in with_models(comparison):
        yield system.sentences.dropna(subset="skipped").rename(columns={"skipped": "reason"}).assign(**system.named)
