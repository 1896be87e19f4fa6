"""What a finished run prints."""

from pathlib import Path

from treelens.report import views
from treelens.store.tables import read_table


def lone_summary(folder: Path) -> str:
    """For `treelens score`."""
    uuas = read_table(folder / "uuas.parquet")
    best = uuas.loc[uuas["correct"].idxmax()]
    channel = f"best of {len(uuas)} heads: {best['layer']}-{best['head']}, " if len(uuas) > 1 else ""
    counts = f"{best['correct']}/{best['total']} in {best['sentences']} sentences, {best['skipped']} skipped"
    return f"{channel}UUAS {views.percent(best['uuas'])} ({counts}; {best['protocol']}, {best['decoder']}) in {folder}"


def summary(root: Path) -> str:
    def table(name: str) -> Path:
        return root / "tables" / f"{name}.parquet"

    sections = {
        "Best attention heads (layer-head), in percent": views.best_heads(read_table(table("best_heads"))),
        "CPMI, in percent": views.cpmi(read_table(table("cpmi"))),
    }
    if not any(map(len, sections.values())):
        sections = {"Baselines, in percent": views.baselines(read_table(table("uuas")))}
    parts = [f"{title}\n{view.to_string(index=False)}" for title, view in sections.items() if len(view)]
    parts += [f"{languages}: {note}" for note, languages in views.notes(read_table(table("treebanks"))).items()]
    return "\n" + "\n\n".join([*parts, f"Report: {(root / 'report' / 'index.html').resolve()}"])
