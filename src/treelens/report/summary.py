"""What a finished run prints."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from treelens.report import wording
from treelens.report.items import Cell, view
from treelens.report.study import Study
from treelens.results.system import StoredSystem

_LABELS = {
    "ensemble": "The ensemble is a supervised probe: its weights were learnt from gold trees.",
    "prefix_attention": "Prefix alignment is a diagnostic, and wrong on purpose.",
    "overlap": "These sentences may be in its selection set, so the figure is labelled 'overlap'.",
}


def lone_summary(folder: Path) -> str:
    """For `treelens score`."""
    counted = StoredSystem(folder).counted()
    best = counted.best.iloc[0]
    channel = f"best of {len(counted.uuas)} heads: {wording.head(best)}, " if len(counted.uuas) > 1 else ""
    counts = f"{best['correct']}/{best['total']} in {best['sentences']} sentences, {best['skipped']} skipped"
    score = f"{channel}UUAS {wording.percent(best['uuas']) or '–'} ({counts}; {best['protocol']}, {best['decoder']})"
    doubts = {"95% interval": wording.interval(best), "cross-validated": wording.percent(best["cross_validated"])}
    lines = [f"{score} in {folder}", "; ".join(f"{name} {value}" for name, value in doubts.items() if value)]
    return "\n".join(filter(None, [*lines, *map(_LABELS.get, (best["method"], best["data_mode"]))]))


def paired_summary(found: Mapping[str, Any]) -> str:
    """For `treelens compare`."""
    scores = f"UUAS {wording.percent(found['uuas'])} against {wording.percent(found['other_uuas'])}"
    bounds = f"95% interval {wording.points(found['low'])} to {wording.points(found['high'])}"
    return (
        f"{scores}, on {wording.counted(found['sentences'], 'sentence')} under {found['protocol']}\n"
        f"difference {wording.points(found['difference'])} points ({bounds}), p {found['p']:.2g}"
        + "\nA head that was not named is chosen by cross-validation."
        * bool(found["cross_validated"])
    )


def summary(root: Path) -> str:
    study = Study.in_folder(root)
    systems = study["systems"]
    rows = systems.dropna(subset="model") if systems["model"].notna().any() else systems
    columns: dict[str, Cell] = {
        **{"language": "language", "system": wording.system_name, "protocol": "protocol", "sentences": "sentences"},
        **{"head": wording.head, "UUAS": "uuas", "95% interval": wording.interval, "adjacent": "adjacent"},
    }
    parts = [f"In percent; heads are layer-head\n{view(rows, columns).to_string(index=False)}"]
    parts += [label for name, label in _LABELS.items() if name in {*rows["method"], *rows["data_mode"]}]
    parts += [f"{languages}: {note}" for note, languages in study.notes().items()]
    return "\n" + "\n\n".join([*parts, f"Report: {(root / 'report' / 'index.html').resolve()}"])
