"""The catalogue of Universal Dependencies: its releases, which treebanks each has, and their changes of name.

`treebanks.tsv` and `languages.tsv` hold facts from the repository UniversalDependencies/docs-automation (commit
0960a90c8). A language that was renamed is listed under its old name first.
"""

import csv
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from treelens.errors import TreelensError

RELEASES = ["1.0", "1.1", "1.2", "1.3", "1.4", *(f"2.{minor}" for minor in range(19))]


@dataclass(frozen=True)
class Repository:
    """A treebank under one of its names, such as `UD_Czech-PDT`, and the releases that use this name."""

    name: str
    releases: tuple[str, ...]
    latest_name: str

    def is_in(self, release: str) -> bool:
        """A release newer than the catalogue is taken to have what the last one has."""
        return (release if release in RELEASES else RELEASES[-1]) in self.releases


@cache
def read_table(name: str) -> list[dict[str, str]]:
    """The rows of a table beside this file."""
    with Path(__file__).with_name(name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def check_release(release: str) -> str:
    """Return the release without the `r` of its tag. Later 2.x releases than we know of are let through."""
    release = release.removeprefix("r")
    if release not in RELEASES and not re.fullmatch(r"2\.[1-3][0-9]", release):
        raise TreelensError(f"unknown UD release '{release}'; releases are named like '2.4' or '2.15'")
    return release


def _expand(spans: str) -> tuple[str, ...]:
    """From "2.2-2.4 2.7-2.7" to 2.2, 2.3, 2.4 and 2.7."""
    releases = []
    for span in spans.split():
        first, last = span.split("-")
        releases += RELEASES[RELEASES.index(first) : RELEASES.index(last) + 1]
    return tuple(releases)


@cache
def repositories() -> list[Repository]:
    return [
        Repository(row["repository"], _expand(row["releases"]), row["latest_name"])
        for row in read_table("treebanks.tsv")
    ]


@cache
def language_names() -> dict[str, str]:
    """Map each code to the language's present name, such as `en` to `English`."""
    return {row["code"]: row["name"] for row in read_table("languages.tsv")}


@cache
def language_code(repository: str) -> str:
    """`en` for `UD_English-EWT`, in any case. Empty for a language newer than the catalogue."""
    language = repository.removeprefix("UD_").partition("-")[0].lower()
    return next((row["code"] for row in read_table("languages.tsv") if row["name"].lower() == language), "")


def file_prefix(repository: str, code: str = "") -> str:
    """`en_ewt` for `UD_English-EWT`, and `en` for `UD_English`. An unknown language's code is `*`, for a glob."""
    code = code or language_code(repository) or "*"
    treebank = repository.partition("-")[2].lower()
    return f"{code}_{treebank}" if treebank else code


@cache
def all_names(prefix: str) -> list[Repository]:
    """Every name, oldest first, of the treebank whose files have ever begun with `prefix`. Empty if it is unknown."""
    latest_names = {entry.latest_name for entry in repositories() if file_prefix(entry.name) == prefix}
    entries = [entry for entry in repositories() if entry.latest_name in latest_names]
    return sorted(entries, key=lambda entry: RELEASES.index(entry.releases[0]))


def name_in_release(prefix: str, release: str) -> str | None:
    """What a release calls that treebank, or None if the catalogue does not show it there."""
    names = [entry.name for entry in all_names(prefix) if entry.is_in(release)]
    # Release 1.4 has both UD_Portuguese and UD_Portuguese-Bosque, which later became one.
    exact_names = [name for name in names if file_prefix(name) == prefix]
    return next(iter(exact_names or names), None)
