"""The accuracy of PMI's trees, by system and by language (Hoover et al. 2021)."""

from functools import partial
from typing import Any

import pandas as pd

from treelens.report import charts, published, wording
from treelens.report.items import Cell, Items, Plot, Table, alike, groups, slug, view
from treelens.report.study import ONE_SYSTEM, Study, beside_published, cautions
from treelens.scorers import METHODS, PMI_METHODS
from treelens.store.tables import SYSTEM, TRAINED, WAY

SAME_SENTENCES = ["language", "protocol", "subset"]
_ROW = [*SYSTEM, *WAY, "subset"]


def one_matrix(table: pd.DataFrame) -> pd.DataFrame:
    """The systems that are read as the poster reads CPMI, each with a `system` name."""
    rows = table[table["method"].isin([*PMI_METHODS, "imported"]) & table["layer"].isna()]
    return rows.assign(system=[wording.system_name(row, "cpmi") for row in rows.to_dict("records")])


def sentences_named(row: Any) -> str:
    return f"{row['language']}, {'all sentences' if row['subset'] == 'all' else row['subset']}, {row['protocol']}"


def _poster(row: Any) -> str:
    if row["language"] not in ("en", "wsj") or row["protocol"] != "hoover2021" or row["method"] == "pos_cpmi":
        return ""
    name = wording.system_name(row) if pd.isna(row["model"]) else wording.model_name(row["model"])
    return str(published.POSTER.get(name, ""))


def _decoding(row: Any) -> str:
    if pd.isna(row["model"]):
        return ""
    how = [row["symmetrisation"]] if row["symmetrisation"] != "sum" else []
    return ", ".join(["absolute" if row["absolute"] else "signed", *how, row["decoder"]])


def _decoded_as_on_the_poster(row: Any) -> bool:
    return all(row[name] == getattr(METHODS[row["method"]], name) for name in ("decoder", "absolute", "symmetrisation"))


def _accuracy(study: Study, first: pd.Series, rows: pd.DataFrame) -> Table:
    every = alike(study.whole("systems"), first, SAME_SENTENCES)
    baselines = every[every["model"].isna() & ((every["method"] != "random") | (every["decoder"] == first["decoder"]))]
    baselines, systems = baselines.sort_values("uuas"), rows.to_dict("records")
    rows = pd.concat([baselines.assign(system=list(map(wording.system_name, baselines.to_dict("records")))), rows])

    def adjacent_arcs(row: Any) -> str:
        arcs = alike(study.whole("arc_lengths"), row, _ROW)
        return wording.percent(arcs.query("length == 1")["predicted"].sum() / max(1, arcs["predicted"].sum()))

    def correlation(row: Any) -> str:
        return "".join(map(wording.number, alike(study["perplexity_correlation"], row, _ROW)["pearson"]))

    columns: dict[str, Cell] = {
        **{"System": "system", "UUAS": "uuas", "95% interval": wording.interval, "Poster": _poster},
        **{"Arcs of length 1": adjacent_arcs, "Recall of longer arcs": "long_uuas"},
        "Correlation with log pseudo-perplexity": correlation,
    }
    ways = set(map(_decoding, systems))
    frame = view(rows, columns | ({"Decoding": _decoding} if len(ways) > 1 else {}))
    differs = ["another corpus than the poster's Wall Street Journal"] if first["language"] != "wsj" else []
    differs += ["a sample"] if first["subset"] != "all" else []
    differs += ["word-level models trained on other text"] if rows["method"].isin(["lstm", "word2vec"]).any() else []
    usual = [_decoded_as_on_the_poster(row) for row in systems if _poster(row)]
    differs += [] if all(usual) else ["another way of decoding"]
    if not differs:
        pairs = zip(rows["uuas"], frame["Poster"], strict=True)
        frame.insert(4, "Difference", [theirs and wording.points(ours - int(theirs) / 100) for ours, theirs in pairs])
    return Table(
        slug("accuracy", first["language"], first["subset"], first["protocol"]),
        f"Accuracy: {sentences_named(first)}",
        f"{wording.counted(first['sentences'], 'sentence')}{'' if len(ways) > 1 else f'; {min(ways)}'}.",
        ["systems", "arc_lengths", "perplexity_correlation"],
        frame,
        cautions=cautions([differs]) if (frame["Poster"] != "").any() else [],
    )


def _languages(study: Study, first: pd.Series, rows: pd.DataFrame) -> Items:
    name = wording.system_name(dict(first) | {"context_words": None}, "cpmi")
    compared = first["method"] == "cpmi" and first["model"] in published.MBERT and first["protocol"] == "hoover2021"
    every = alike(study.whole("systems"), first, ["method", "model", "probe", "precision", "protocol"])

    def beside(row: Any, column: str, way: Any) -> str:
        theirs = published.CPMI.get((way, row["language"])) if compared else None
        return beside_published(row[column], theirs, theirs is not None and not study.cpmi_differences(row))

    def decoded(way: pd.Series, row: Any) -> str:
        own = alike(alike(every, way, WAY), row, ["language", "context_words"]).to_dict("records")
        return "".join(beside(each, "uuas", (way["absolute"], way["decoder"])) for each in own)

    columns: dict[str, Cell] = {"Language": "language", "Sentences": "sentences", "Context": "context_words"}
    columns["Adjacent"] = lambda row: beside(row, "adjacent", "adjacent")
    for way, _ in groups(every, WAY):
        columns[_decoding(way).capitalize()] = partial(decoded, way)
        columns |= {"95% interval": wording.interval} if way["headline"] else {}
    known = [row for row in rows.to_dict("records") if compared and ("adjacent", row["language"]) in published.CPMI]
    differs, key = cautions(map(study.cpmi_differences, known)), slug("languages", name, first["protocol"])
    note = f"UUAS under protocol {first['protocol']}, in each way of decoding."
    note += " In brackets is what the authors released, with our difference where the setting is theirs." * bool(known)
    yield Table(key, f"By language: {name}", note, ["systems"], view(rows, columns), cautions=differs)
    if len(rows := rows.drop_duplicates("language").set_index("language")) > 1:
        values, low, high = (rows[[column]].set_axis([name], axis=1) for column in ("uuas", "low", "high"))
        draw = partial(charts.dots, values.assign(Adjacent=rows["adjacent"]), "UUAS (%)", (low, high))
        yield Plot(key, f"Against the baseline: {name}", "With 95% intervals.", ["systems"], draw, cautions=differs)


def _tags(study: Study, rows: pd.DataFrame) -> Table:
    def accuracy(row: Any) -> str:
        return "".join(map(wording.percent, alike(study["training"], row, TRAINED)["accuracy"]))

    def of_words(row: Any) -> str:
        same = [*SAME_SENTENCES, "model", "context_words", "precision"]
        return "".join(map(wording.percent, alike(study["cpmi"].query("method == 'cpmi'"), row, same)["uuas"]))

    columns: dict[str, Cell] = {
        **{"Language": "language", "System": "system", "Protocol": "protocol", "Sentences": "sentences"},
        **{"Probe's accuracy": accuracy, "UUAS": "uuas", "95% interval": wording.interval},
        **{"Word CPMI": of_words, "Adjacent": "adjacent"},
    }
    note = "The probe's accuracy is on the validation set's unmasked words. The poster gives no figure for POS-CPMI."
    return Table("pos-cpmi", "POS-CPMI", note, ["cpmi", "training"], view(rows, columns))


def items(study: Study) -> Items:
    systems = one_matrix(study["systems"])
    for first, rows in groups(systems, SAME_SENTENCES):
        # A lone model in one of several languages is in the table by language.
        if len(rows) > 1 or len(alike(systems, first, ONE_SYSTEM)) == 1 or _poster(first):
            yield _accuracy(study, first, rows)
    for first, rows in groups(systems, ["method", "model", "probe", "precision", "protocol"]):
        if len(rows) > 1 or first["model"] in published.MBERT:
            yield from _languages(study, first, rows)
    if len(tags := systems.query("method == 'pos_cpmi'")):
        yield _tags(study, tags)
