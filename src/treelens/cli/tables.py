"""The report's tables as Markdown, printed or written between a page's markers."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from treelens.commands.common import write_text
from treelens.errors import TreelensError, log, suggestion
from treelens.report.contents import contents
from treelens.report.export import as_markdown
from treelens.report.items import Table
from treelens.report.study import Study

_END = "<!-- end -->"


def _updated(page: Path, study: str, tables: Mapping[str, Table]) -> str:
    def block(match: re.Match[str]) -> str:
        if not match[2]:
            raise TreelensError(f"{page}: the table '{match[1]}' has no {_END} after it")
        if match[1] not in tables:
            raise TreelensError(f"{page}: these results have no table '{match[1]}'{suggestion(match[1], tables)}")
        return f"<!-- {study}: {match[1]} -->\n{as_markdown(tables[match[1]])}\n{_END}"

    marker = rf"<!-- {re.escape(study)}: (\S+) -->\n(?:\|.*\n|\n)*({_END})?"
    text, count = re.subn(marker, block, page.read_text("utf-8"))
    if not count:
        raise TreelensError(f"{page} has no marker such as <!-- {study}: TABLE -->; --study gives another name")
    log.info("%s: %d tables", page, count)
    return text


def show_or_update(results: Path, pages: Sequence[Path], study: str) -> None:
    items = (item for own in contents(Study.in_folder(results)).values() for item in own)
    tables = {item.name: item for item in items if isinstance(item, Table)}
    for page, text in [(page, _updated(page, study, tables)) for page in pages]:
        write_text(page, text)
    for name, table in {} if pages else tables.items():
        print(f"{table.title}\n\n<!-- {study}: {name} -->\n{as_markdown(table)}\n{_END}\n")
