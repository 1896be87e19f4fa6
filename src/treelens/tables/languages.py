"""Do the same heads track the same relations in every language? These tables compare languages with each other."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from treelens.results.comparison import Comparison
from treelens.store.tables import HEADS
from treelens.tables.common import Rows, counted

MIN_EDGES = 20
"""A relation with fewer gold edges than this in a language is too noisy to rank heads by."""
_ALL = ""
Profiles = list[tuple[dict[str, Any], str, pd.DataFrame]]
"""(a model under a protocol, a language, its scores with a row for each head and a column for each relation)"""


def profiles(comparison: Comparison) -> Profiles:
    found = []
    for system in counted(comparison, "attention"):
        relations = system.relations[system.relations["headline"] & (system.relations["total"] >= MIN_EDGES)]
        for protocol, heads in system.uuas[system.uuas["headline"]].groupby("protocol", sort=False):
            own = relations[relations["protocol"] == protocol]
            scores = own.pivot(index=["layer", "head"], columns="relation", values="recall")
            overall = heads.set_index(["layer", "head"])[["uuas"]].rename(columns={"uuas": _ALL})
            group = {name: (system.named | {"protocol": protocol})[name] for name in HEADS}
            found.append((group, comparison.language, overall.join(scores).dropna(axis=1)))
    return found


def _by_model(found: Profiles) -> Iterator[tuple[dict[str, Any], dict[str, pd.DataFrame]]]:
    for group in {tuple(group.values()): group for group, _, _ in found}.values():
        languages = {language: scores for own, language, scores in found if own == group and _ALL in scores}
        if len(languages) > 1:
            yield group, languages


def head_correlation(found: Profiles) -> Rows:
    for group, languages in _by_model(found):
        standard = {}
        for language, scores in languages.items():
            ranks = scores.rank()
            ranks = ranks.loc[:, ranks.std() > 0]
            standard[language] = dict(
                zip(ranks, ((ranks - ranks.mean()) / ranks.std(ddof=0)).to_numpy().T, strict=True)
            )
        rows = [
            (one, other, relation or None, float(np.mean(ours * standard[other][relation])))
            for one, other in combinations(languages, 2)
            for relation, ours in standard[one].items()
            if relation in standard[other]
        ]
        yield pd.DataFrame(rows, columns=["language", "other_language", "relation", "spearman"]).assign(**group)


def head_transfer(found: Profiles) -> Rows:
    for group, languages in _by_model(found):
        uuas = pd.DataFrame({language: scores[_ALL] for language, scores in languages.items()})
        rows = [
            (source, *head, language, uuas.loc[head, language], uuas[language].max())
            for source, head in uuas.idxmax().items()
            for language in languages
        ]
        yield pd.DataFrame(rows, columns=["chosen_on", "layer", "head", "language", "uuas", "best"]).assign(**group)
