"""The few lines that open the report."""

from collections.abc import Iterator

import pandas as pd

from treelens.report import wording
from treelens.report.items import groups
from treelens.report.sections.attention import pretrained
from treelens.report.sections.ensembles import main_ensembles
from treelens.report.sections.languages import parallel
from treelens.report.study import ONE_SYSTEM, Study
from treelens.scorers import PMI_METHODS
from treelens.store.tables import HEADS

_LEVEL = 0.05


def _mean(rows: pd.DataFrame, column: str = "uuas") -> str:
    return wording.percent(rows[column].mean())


def _where(rows: pd.DataFrame, corpus: str = "") -> str:
    count = rows["language"].nunique()
    return f"on {rows['language'].iloc[0]}" if count == 1 else f"over {count} {corpus or 'languages'}"


def _verdict(rows: pd.DataFrame) -> str:
    gains = (rows["cross_validated"].fillna(rows["uuas"]) - rows["adjacent"])[rows["p_adjusted"] < _LEVEL]
    counts = {"above": int((gains > 0).sum()), "below": int((gains < 0).sum())}
    found = [f"{side} it{f' in {count}' if len(rows) > 1 else ''}" for side, count in counts.items() if count]
    return f"significantly {wording.listed(found)}" if found else "not significantly different"


def _against_adjacent(rows: pd.DataFrame, subject: str, corpus: str = "") -> str:
    scores = f"{_mean(rows)} {_where(rows, corpus)}, against {_mean(rows, 'adjacent')} for adjacent words"
    return f"{subject} scores {scores} ({_verdict(rows)})."


def _first_protocol(table: pd.DataFrame) -> pd.DataFrame:
    return table.dropna(subset="uuas").drop_duplicates(["language", *ONE_SYSTEM[:-1]])


def findings(study: Study) -> Iterator[str]:
    systems = _first_protocol(study["systems"])
    for first, rows, corpus in study.by_corpus(pretrained(systems), ONE_SYSTEM):
        yield _against_adjacent(rows, f"The best head of {wording.system_name(first, 'attention')}", corpus)
    for first, rows in groups(systems.query("method == 'attention' and variant == 'random'"), ONE_SYSTEM):
        yield f"With random weights, the best head of {wording.model_name(first['model'])} scores {_mean(rows)}."
    for first, rows in groups(_first_protocol(study["finetune"]).dropna(subset="data_mode"), ["model", "data_mode"]):
        changes = rows.groupby("variant")["change"].mean().sort_values(ascending=False)
        each = wording.listed(f"{wording.points(change)} ({variant})" for variant, change in changes.items())
        data = "its training sentences" if first["data_mode"] == "paper" else "held-out sentences"
        yield f"Fine-tuning changes the best head of {wording.model_name(first['model'])}, on {data}, by {each} points."
    for first, rows, corpus in study.by_corpus(_first_protocol(main_ensembles(study)), ONE_SYSTEM):
        subject = f"The {wording.system_name(first)}, a probe supervised by {first['gold_trees']:,} trees,"
        best = _mean(rows, "best_head")
        yield f"{subject} scores {_mean(rows)} {_where(rows, corpus)}{best and f'; the best head, {best}'}."
    for first, rows in groups(systems[systems["method"].isin([*PMI_METHODS, "imported"])], ONE_SYSTEM):
        yield _against_adjacent(rows, wording.system_name(first))
    overall = study["head_correlation"].query("variant == 'pretrained' and relation.isna()")
    for first, rows in groups(overall, HEADS[:-1]):
        mean = wording.number(
            parallel(study, rows.query("protocol == @first.protocol"), "other_language")["spearman"].mean()
        )
        yield f"Two languages rank the heads of {wording.system_name(first)} with a mean correlation of {mean}."
    if study["systems"]["model"].isna().all():
        for first, rows in groups(study["systems"].query("method == 'adjacent' and uuas.notna()"), ["protocol"]):
            yield f"Joining adjacent words scores {_mean(rows)} {_where(rows)} under protocol {first['protocol']}."
    if count := len(study["skipped"].drop_duplicates(["language", "position"])):
        yield f"{wording.counted(count, 'sentence')} had to be skipped; the last table says why."
