"""Rewrites the tables of one study that the manual shows or links to, and keeps them and its config in docs/results.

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
    link = re.compile(rf"\(results/{re.escape(study)}/(\S+)\.csv\)")
    linked = {name for page in shown for name in link.findall(page.read_text("utf-8"))}
    if missing := linked - set(tables):
        sys.exit(f"{results} has no table '{min(missing)}', which the manual links to")
    update_pages([page for page, names in shown.items() if names], study, tables)

    kept = DOCS / "results" / study
    shutil.rmtree(kept, ignore_errors=True)
    kept.mkdir(parents=True)
    for name in linked.union(*shown.values()):
        tables[name].frame.to_csv(kept / f"{name}.csv", index=False)
    config = yaml.safe_load((results / "config.resolved.yaml").read_text("utf-8"))
    config.pop("cluster", None)
    (kept / "config.resolved.yaml").write_text(yaml.safe_dump(without_paths(config), sort_keys=False), "utf-8")


if __name__ == "__main__":
    update(Path(sys.argv[1]))
