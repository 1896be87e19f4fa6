"""The report's tables as Markdown, printed or written between a page's markers."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from treelens.errors import TreelensError, log, suggestion
from treelens.report.contents import contents
from treelens.report.export import as_markdown
from treelens.report.items import TextTable
from treelens.report.stored import StoredTables
from treelens.store.files import write_text

_END = "<!-- end -->"


def _between_markers(study_name: str, table: TextTable) -> str:
    return f"<!-- {study_name}: {table.name} -->\n{as_markdown(table)}\n{_END}"


def _updated(page: Path, study_name: str, tables: Mapping[str, TextTable]) -> str:
    def replacement(match: re.Match[str]) -> str:
        name = match["name"]
        if not match["end"]:
            raise TreelensError(f"{page}: the table '{name}' has no {_END} after it")
        if name not in tables:
            raise TreelensError(f"{page}: these results have no table '{name}'{suggestion(name, tables)}")
        return _between_markers(study_name, tables[name])

    marked_table = rf"<!-- {re.escape(study_name)}: (?P<name>\S+) -->\n(?:\|.*\n|\n)*(?P<end>{_END})?"
    text, count = re.subn(marked_table, replacement, page.read_text("utf-8"))
    if not count:
        raise TreelensError(f"{page} has no marker such as <!-- {study_name}: TABLE -->; --study gives another name")
    log.info("%s: %d tables", page, count)
    return text


def report_tables(results: Path) -> dict[str, TextTable]:
    sections = contents(StoredTables.in_folder(results))
    return {item.name: item for items in sections.values() for item in items if isinstance(item, TextTable)}


def update_pages(pages: Sequence[Path], study_name: str, tables: Mapping[str, TextTable]) -> None:
    """A fault in any page leaves all of them as they were."""
    texts = {page: _updated(page, study_name, tables) for page in pages}
    for page, text in texts.items():
        write_text(page, text)


def show_or_update(results: Path, pages: Sequence[Path], study_name: str) -> None:
    """Without `pages`, print every table."""
    tables = report_tables(results)
    if not pages:
        for table in tables.values():
            print(table.title, *table.cautions, _between_markers(study_name, table), sep="\n\n", end="\n\n")
    update_pages(pages, study_name, tables)
