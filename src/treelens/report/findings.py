"""Phrases for the few lines that open the report. `rows` are one system's in the `systems` table, one a language."""

import pandas as pd

from treelens.core.columns import REFERENCE_BASELINE
from treelens.report import wording

_SIGNIFICANCE_LEVEL = 0.05


def mean_score(rows: pd.DataFrame, column: str = "uuas") -> str:
    return wording.percent(rows[column].mean())


def where(rows: pd.DataFrame, corpus: str = "") -> str:
    """No figure can be read without its sentences and its protocol."""
    return f"on {wording.size(rows, plural=corpus or 'languages')}, under {rows['protocol'].iloc[0]}"


def _verdict(rows: pd.DataFrame) -> str:
    significant = rows[rows["p_adjusted"] < _SIGNIFICANCE_LEVEL]
    gains = significant["cross_validated"].fillna(significant["uuas"]) - significant[REFERENCE_BASELINE]
    phrases = []
    for side, languages in (("above", (gains > 0).sum()), ("below", (gains < 0).sum())):
        if languages:
            phrases.append(f"{side} it in {languages}" if len(rows) > 1 else f"{side} it")
    return f"significantly {wording.listed(phrases)}" if phrases else "not significantly different"


def against_baseline(rows: pd.DataFrame, subject: str, corpus: str = "") -> str:
    baseline = f"{mean_score(rows, REFERENCE_BASELINE)} for {REFERENCE_BASELINE} words"
    return f"{subject} scores {mean_score(rows)} {where(rows, corpus)}, against {baseline} ({_verdict(rows)})."
