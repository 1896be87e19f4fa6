"""Numbers and systems as a reader wants them. A row is a dict, or a row of a DataFrame."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

import pandas as pd

from treelens.report.published import MBERT

_MODELS = {
    **dict.fromkeys(MBERT, "mBERT"),
    **{"google-bert/bert-base-cased": "BERT base", "google-bert/bert-large-cased": "BERT large"},
    **{"distilbert/distilbert-base-cased": "DistilBERT", "FacebookAI/xlm-mlm-en-2048": "XLM"},
    **{"FacebookAI/roberta-base": "RoBERTa base", "FacebookAI/xlm-roberta-base": "XLM-R base"},
    **{"facebook/bart-base": "BART base", "facebook/bart-large": "BART large", "openai-community/gpt2": "GPT-2"},
    **{"xlnet/xlnet-base-cased": "XLNet base", "xlnet/xlnet-large-cased": "XLNet large"},
    **{"word2vec": "Word2Vec", "lstm": "LSTM", "onlstm": "ON-LSTM", "onlstm_syd": "ON-LSTM-SYD"},
    "HuggingFaceTB/SmolLM2-135M-Instruct": "SmolLM2-135M",
}
_METHODS = {"attention": "attention", "prefix_attention": "prefix-aligned attention", "ensemble": "ensemble"}
_METHODS |= {"cpmi": "CPMI", "pos_cpmi": "POS-CPMI", "parser": "parser"}


def text(value: Any) -> str:
    return "" if pd.isna(value) else str(value)


def number(value: Any, form: str = ".2f") -> str:
    shown = "" if pd.isna(value) else format(value, form)
    return shown.lstrip("+-") if not shown.strip("+-0.") else shown


def percent(value: Any) -> str:
    return number(100 * value if pd.notna(value) else None, ".1f")


def points(difference: Any) -> str:
    return number(100 * difference if pd.notna(difference) else None, "+.1f")


def p_value(p: Any) -> str:
    return "<0.001" if pd.notna(p) and p < 0.001 else number(p, ".3f")


def head(row: Any) -> str:
    return "" if pd.isna(row["layer"]) else f"{row['layer']}-{row['head']}"


def with_head(score: Any, row: Any) -> str:
    return percent(score) + (f" ({head(row)})" if head(row) and pd.notna(score) else "")


def interval(row: Any) -> str:
    return "" if pd.isna(row["low"]) else f"{percent(row['low'])}–{percent(row['high'])}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def on_corpus(title: str, corpus: str) -> str:
    return f"{title}, {corpus}" if corpus else title


def model_name(model: str) -> str:
    return _MODELS.get(model) or (PurePath(model).name if model.startswith(("/", ".")) else model)


def details(row: Any) -> list[str]:
    """Whatever sets this use of a model apart from the plainest."""
    variant, probe, mode = (text(row.get(name)) for name in ("variant", "probe", "data_mode"))
    found = [{"pretrained": "", "random": "random weights"}.get(variant, variant), probe.removeprefix("selected")]
    found += [{"held_out": "", "paper": "paper mode", "overlap": "on its selection set"}.get(mode, mode)]
    for name, form in (("seed", "seed {}"), ("context_words", "{} context words")):
        found += [form.format(row[name])] if pd.notna(row.get(name)) and row[name] else []
    return list(filter(None, [*found, text(row.get("precision")).removeprefix("float32")]))


def system_name(row: Any, *implied: str) -> str:
    """The method is left out if it is one of `implied`."""
    method = text(row.get("method"))
    if pd.isna(row["model"]):
        return method.replace("_", "-").capitalize()
    name = f"{model_name(row['model'])} {'' if method in implied else _METHODS.get(method, '')}".strip()
    return f"{name} ({', '.join(own)})" if (own := details(row)) else name
