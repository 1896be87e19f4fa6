"""What tells syntax apart from position, from chance and from a fault in alignment."""

from functools import partial
from typing import Any

import pandas as pd

from treelens.report import charts, wording
from treelens.report.heat_map import heat_map
from treelens.report.items import Cell, Items, Plot, Table, formatted, slug, view
from treelens.report.sections.attention import pretrained
from treelens.report.study import ONE_SYSTEM, Study, cautions, with_published

_PAIRED = ["language", "model", "protocol"]


def _controls(rows: pd.DataFrame, name: str, corpus: str) -> Items:
    key, title = (
        slug("controls", name, rows["protocol"].iloc[0], corpus),
        wording.on_corpus(f"Controls: {name}", corpus),
    )
    columns: dict[str, Cell] = {
        **{"Language": "language", "Adjacent": "adjacent", "Best head": "uuas", "Non-adjacent": "long_uuas"},
        **{"Random weights": "uuas_random", "Random, non-adjacent": "long_uuas_random"},
    }
    note = (
        "‘Non-adjacent’ is the best head's recall of the gold edges longer than one, of which the baseline finds none."
    )
    tried = rows.dropna(subset="uuas_random")
    differs = ["The control is on other sentences than the model."] * int(
        (tried["subset"] != tried["subset_random"]).any()
    )
    yield Table(key, title, note, ["systems"], view(rows, columns, mean=True), cautions=differs)
    if len(tried):
        values = rows.set_index("language")[["adjacent", "uuas", "uuas_random"]]
        draw = partial(charts.dots, values.set_axis(["Adjacent", "Pretrained", "Random weights"], axis=1), "UUAS (%)")
        yield Plot(key, title, "The best head of each.", ["systems"], draw, cautions=differs)


def _alignment(study: Study, rows: pd.DataFrame, name: str) -> Table:
    def prefix_head(row: Any) -> str:
        return wording.head({"layer": row["layer_prefix"], "head": row["head_prefix"]})

    rows = with_published(rows)
    columns: dict[str, Cell] = {
        **{"Language": "language", "By words": "uuas", "Head": wording.head, "By prefixes": "uuas_prefix"},
        **{"Its head": prefix_head, "Its correct edges": "correct_prefix"},
        **{"Published": "published", "Published head": "published_head"},
    }
    return Table(
        slug("alignment", name, rows["protocol"].iloc[0]),
        f"Diagnostic: prefix alignment, {name}",
        "Prefix alignment is wrong on purpose: it starts a new word at every piece without ##. It is no result.",
        ["systems"],
        view(rows, columns, mean=True),
        cautions=cautions(study.attention_differences(row) for row in rows.to_dict("records") if row["published_head"]),
    )


def _against_cpmi(rows: pd.DataFrame) -> Table:
    columns: dict[str, Cell] = {
        **{"Language": "language", "Model": wording.system_name, "Protocol": "protocol", "Sentences": "sentences"},
        **{"Adjacent": "adjacent", "CPMI": "cpmi", "Best head": "attention", "Head": wording.head},
        **{"Cross-validated": "cross_validated", "p": formatted("p", wording.p_value)},
    }
    note = "One model, one protocol and the same sentences. p tests the cross-validated head against CPMI, uncorrected."
    return Table(
        "attention-against-cpmi", "Attention against CPMI", note, ["attention_against_cpmi"], view(rows, columns)
    )


def items(study: Study) -> Items:
    systems = study["systems"]
    random = systems.query("method == 'attention' and variant == 'random'")
    both = pretrained(systems).merge(random, "left", _PAIRED, suffixes=("", "_random"))
    for first, rows, corpus in study.by_corpus(both, ONE_SYSTEM):
        yield from _controls(rows, wording.system_name(first, "attention"), corpus)
    both = pretrained(systems).merge(
        systems.query("method == 'prefix_attention'"), on=_PAIRED, suffixes=("", "_prefix")
    )
    for first, rows, corpus in study.by_corpus(both, ONE_SYSTEM):
        yield _alignment(study, rows, " ".join(filter(None, [wording.model_name(first["model"]), corpus])))
    heads = study["uuas"].dropna(subset="layer").query("variant == 'random' or method != 'attention'")
    for _, rows, corpus in study.by_corpus(heads, ONE_SYSTEM):
        yield heat_map(rows, corpus)
    if len(rows := study["attention_against_cpmi"]):
        yield _against_cpmi(rows)
