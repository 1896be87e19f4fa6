"""Sets a figure beside a published one, and says how the two settings differ. A method's folder has the figures."""

from collections.abc import Iterable, Iterator

from treelens.report import wording
from treelens.report.rows import Row
from treelens.report.stored import StoredTables


def from_whole_pud(tables: StoredTables, row: Row, release: str) -> Iterator[str]:
    """How the row's setting differs from all the sentences of that release of PUD, in full precision."""
    language = row["language"]
    if not tables.is_pud(language):
        yield "another corpus than PUD"
    elif tables.release(language) != release:
        yield f"UD release {tables.release(language)}, not {release}"
    if row["subset"] != "all":
        yield f"{wording.quantity(row['sentences'], 'sentence')}, not all"
    elif row["skipped"]:
        yield "some sentences skipped"
    if wording.text(row["precision"]) == "bfloat16":
        yield "bfloat16"


def cautions(differences_by_row: Iterable[Iterable[str]]) -> list[str]:
    """One sentence that names each difference once, or none."""
    distinct = dict.fromkeys(difference for differences in differences_by_row for difference in differences)
    if not distinct:
        return []
    return [f"The setting differs from the published one: {'; '.join(distinct)}."]


def beside_published(ours: float, published: float | None, same_setting: bool, decimals: int) -> str:
    """`ours (published)`, the latter to the decimals that its source has, and the difference in the same setting."""
    if published is None:
        return wording.percent(ours)
    in_brackets = f"{100 * published:.{decimals}f}"
    if same_setting:
        in_brackets += f"; {wording.points(ours - published)}"
    return f"{wording.percent(ours)} ({in_brackets})"
