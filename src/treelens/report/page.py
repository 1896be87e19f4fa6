"""The report's page."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from jinja2 import Template

from treelens.report import views

# (title, stored table, view, what a reader must know)
_SECTIONS = (
    (
        "Best attention heads",
        "best_heads",
        views.best_heads,
        "Heads are written layer-head, counted from 1. Each is chosen on the sentences that it is scored on, which "
        "flatters it; the interval, a bootstrap over sentences, does not allow for that choice.",
    ),
    ("CPMI", "cpmi", views.cpmi, "The baselines in a row are counted on that row's sentences."),
    (
        "Attention after fine-tuning",
        "finetune",
        views.finetune,
        "UUAS and the best head. The data mode ‘paper’ decodes sentences that the parser was trained on.",
    ),
    ("Supervised parsing", "parser", views.parser, "UAS and LAS on a treebank that was not trained on."),
    ("Baselines", "uuas", views.baselines, "These use no model."),
    ("Treebanks", "treebanks", views.treebanks, "A score means little where the model does not know many words."),
    ("Skipped sentences", "skipped", views.skipped, "These are left out for every system of their language."),
)


def page(tables: Mapping[str, pd.DataFrame], figures: Mapping[str, str]) -> str:
    """`figures` maps a file's name to its title."""
    sections = [
        {"title": title, "table": name, "note": note, "view": shown}
        for title, name, view, note in _SECTIONS
        if len(tables[name]) and len(shown := view(tables[name]))
    ]
    notes = views.notes(tables["treebanks"])
    template = Template(Path(__file__).with_name("page.html.j2").read_text("utf-8"), autoescape=True)
    stored = [name for name, table in tables.items() if len(table)]
    return str(template.render(sections=sections, figures=figures, notes=notes, stored=stored))
