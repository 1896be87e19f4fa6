"""Every system with its interval and its test, and the data behind them."""

from treelens.report import wording
from treelens.report.items import Cell, Items, Table, formatted, view
from treelens.report.study import Study


def tests(study: Study) -> Items:
    columns: dict[str, Cell] = {
        **{"Language": "language", "System": wording.system_name, "Protocol": "protocol", "Decoder": "decoder"},
        **{"Subset": "subset", "Sentences": "sentences", "Head": wording.head, "UUAS": "uuas"},
        **{"95% interval": wording.interval, "Cross-validated": "cross_validated", "Non-adjacent": "long_uuas"},
        **{"Adjacent": "adjacent", "p": formatted("p_adjusted", wording.p_value)},
    }
    note = (
        "Intervals are a bootstrap over sentences. p is from a two-sided paired test against the adjacent baseline, "
        "with Holm's correction over the system's languages; a best head is tested as cross-validated. "
        "A model in ‘paper mode’ is scored on sentences that it was trained on."
    )
    yield Table("systems", "Every system", note, ["systems"], view(study["systems"], columns))


def data(study: Study) -> Items:
    names = ("language", "treebank", "release", "licence", "sentences", "words", "invalid")
    columns: dict[str, Cell] = {name.title(): name for name in names}
    columns |= {"Model": lambda row: wording.model_name(wording.text(row["model"])), "Unknown words": "unknown_share"}
    note = "A score means little where the model does not know many of the words."
    yield Table("treebanks", "Treebanks", note, ["treebanks"], view(study["treebanks"], columns | {"Note": "note"}))
    if len(skipped := study["skipped"]):
        columns = {"Language": "language", "System": wording.system_name, "Position": "position"}
        frame = view(skipped, columns | {"Sentence": "sent_id", "Reason": "reason"})
        note = "What one scorer had to skip is left out for every system of that language."
        yield Table("skipped", "Skipped sentences", note, ["skipped"], frame)
