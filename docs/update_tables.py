"""Rewrites one study's tables in the manual, and keeps them and its config in docs/results/STUDY.

python docs/update_tables.py results/STUDY
"""

import re
import shutil
import sys
from pathlib import Path
from typing import Any

import yaml

from treelens.cli.tables import report_tables, update_pages

DOCS = Path(__file__).parent


def without_paths(value: Any) -> Any:
    """A path of the machine that ran the study is cut to its last part."""
    if isinstance(value, dict):
        return {key: without_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_paths(item) for item in value]
    return Path(value).name if isinstance(value, str) and value.startswith(("/", "~")) else value


def update(results: Path) -> None:
    study, tables = results.name, report_tables(results)
    marker = re.compile(rf"<!-- {re.escape(study)}: (\S+) -->")
    shown = {page: marker.findall(page.read_text("utf-8")) for page in sorted(DOCS.glob("*.md"))}
    update_pages([page for page, names in shown.items() if names], study, tables)

    kept = DOCS / "results" / study
    shutil.rmtree(kept, ignore_errors=True)
    kept.mkdir(parents=True)
    for names in shown.values():
        for name in names:
            tables[name].frame.to_csv(kept / f"{name}.csv", index=False)
    config = yaml.safe_load((results / "config.resolved.yaml").read_text("utf-8"))
    config.pop("cluster", None)
    (kept / "config.resolved.yaml").write_text(yaml.safe_dump(without_paths(config), sort_keys=False), "utf-8")


if __name__ == "__main__":
    update(Path(sys.argv[1]))
