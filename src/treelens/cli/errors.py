"""Lists the sentences that a system gets most wrong, or where two differ most, and writes an explorer of them."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlencode

import pandas as pd

from treelens.analysis.excerpts import shaded, tree_rows
from treelens.analysis.paired import BySentence, by_sentence, stored_side
from treelens.analysis.system import StoredSystem
from treelens.core.readings import Channel
from treelens.plan.tables import UUAS
from treelens.report import wording
from treelens.report.explorer import ExplorerSystem, script
from treelens.report.labels import Labels, short_paths
from treelens.report.page import explorer_page
from treelens.runtime import cache_folder
from treelens.store.files import digest, write_text
from treelens.store.scores import ScoresFile


def _channel_name(channel: Channel) -> str:
    return wording.channel(channel._asdict())


def _labels(systems: Sequence[StoredSystem]) -> list[str]:
    models = [system.id.model or "" for system in systems]
    short = [short_paths(models).get(model, model) for model in models]
    rows = [system.id.columns() | {"model": model} for system, model in zip(systems, short, strict=True)]
    names = list(map(Labels(filter(None, short)).system, rows))
    return names if len(set(names)) == len(names) else [names[0], f"{names[1]} (second)"]


def _excerpts(system: StoredSystem, protocol: str, positions: list[int]) -> pd.DataFrame:
    """As the rows of the `excerpts` table, in the order of `positions`. Matrices may have been dropped."""
    file = system.folder / "scores.parquet"
    kept = ScoresFile(file).read(positions=set(positions)) if file.is_file() else ()
    shades = {each.position: shaded(each.matrices.astype(float)) for each in kept if each.matrices is not None}
    trees = tree_rows(system.treebank(), system, set(positions))
    rows = {row["position"]: row for row in trees if row["headline"] and row["protocol"] == protocol}
    return pd.DataFrame(rows[position] | shades.get(position, {"shades": None}) for position in positions)


def _write_explorer(systems: Sequence[StoredSystem], protocol: str, positions: list[int]) -> Path:
    """The report has only a few sentences. This page is in the cache, so that the results stay as they were."""
    folder = (
        cache_folder("errors") / digest([[str(each.folder.resolve()) for each in systems], protocol, positions])[:8]
    )
    entries = []
    for number, (system, label) in enumerate(zip(systems, _labels(systems), strict=True), 1):
        entries.append(ExplorerSystem(systems[0].id.language, label, protocol, f"{number}.js"))
        uuas = system.table(UUAS).query("headline and protocol == @protocol")
        write_text(
            folder / "explorer" / entries[-1].file, script(entries[-1], uuas, _excerpts(system, protocol, positions))
        )
    write_text(folder / "index.html", explorer_page(entries))
    return folder / "index.html"


def _heading(found: BySentence, labels: Sequence[str], listed: int) -> str:
    channels = map(_channel_name, found.channels)
    named = [f"{label} at {channel}" if channel else label for label, channel in zip(labels, channels, strict=True)]
    if len(named) == 1:
        what = f"{named[0]} misses {'the most edges' if listed else 'an edge'}"
    else:
        what = f"{named[0]} and {named[1]} differ {'most' if listed else 'in their counts'}"
    sentences = wording.quantity(len(found.sentences), "sentence")
    return f"{listed or 'None'} of {sentences}, in which {what} ({found.protocol})"


def errors(folders: Sequence[Path], heads: Sequence[Channel | None], protocol: str | None, count: int) -> str:
    """What the command prints."""
    systems = [StoredSystem.named_by_user(folder) for folder in folders]
    found, labels = by_sentence([stored_side(folder) for folder in folders], heads, protocol), _labels(systems)
    places = found.worst(count)
    paragraphs = [_heading(found, labels, len(places))]
    if not places:
        return paragraphs[0]
    page = _write_explorer(systems, found.protocol, [found.sentences[place].position for place in places])
    choices = dict(zip(("head", "other_head"), map(_channel_name, found.channels), strict=False))
    choices = {name: value for name, value in choices.items() if value} | ({"other": labels[1]} if labels[1:] else {})
    for place in places:
        sentence, correct = found.sentences[place], " against ".join(map(str, found.correct[place]))
        paragraphs.append(
            f"{sentence.sent_id} (position {sentence.position}): {correct} of {found.edges[place]} edges found\n"
            f"  {' '.join(sentence.words)}\n"
            f"  {page.as_uri()}?{urlencode({'sentence': sentence.position, **choices})}"
        )
    return "\n\n".join(paragraphs)
