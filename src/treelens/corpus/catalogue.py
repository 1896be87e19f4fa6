"""What Universal Dependencies calls its releases, treebanks and files."""

import csv
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from treelens.errors import TreelensError, suggestion

RELEASES = ["1.0", "1.1", "1.2", "1.3", "1.4", *(f"2.{minor}" for minor in range(20))]
_FIRST_PUD_RELEASE = {
    **dict.fromkeys("ar cs de en es fi fr hi it ja pt ru sv tr zh".split(), "2.1"),
    **dict.fromkeys(["id", "ko", "th"], "2.2"),
    **{"pl": "2.4", "is": "2.6", "gl": "2.14"},
}
# Each language's largest non-PUD treebank with word forms in release 2.4, then a stand-in for mirrors that lack it.
# Korean has none: its treebanks are annotated differently from its PUD.
TEST_TREEBANKS = {
    "ar": ["Arabic-PADT"],
    "cs": ["Czech-PDT", "Czech-CAC"],
    "de": ["German-HDT", "German-GSD"],
    "en": ["English-EWT"],
    "es": ["Spanish-AnCora"],
    "fi": ["Finnish-TDT"],
    "fr": ["French-GSD"],
    "hi": ["Hindi-HDTB"],
    "id": ["Indonesian-GSD"],
    "it": ["Italian-ISDT"],
    "ja": ["Japanese-GSD"],
    "pl": ["Polish-PDB"],
    "pt": ["Portuguese-GSD"],
    "ru": ["Russian-SynTagRus", "Russian-GSD"],
    "sv": ["Swedish-Talbanken"],
    "tr": ["Turkish-IMST"],
    "zh": ["Chinese-GSD"],
}


@cache
def _table(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


@dataclass(frozen=True)
class UdTreebank:
    """One split of one treebank in one release. `code` is empty for a language newer than our list."""

    release: str
    repository: str
    code: str
    split: str

    @property
    def stem(self) -> str:
        """The file's name without `.conllu`, or the common start of its parts' names."""
        return f"{self.code or '*'}_{self.repository.rpartition('-')[2].lower()}-ud-{self.split}"

    @property
    def known(self) -> dict[str, str]:
        """`sha256`, `sentences` and `licence`, if we have seen this file."""
        wanted = (self.release, f"{self.stem}.conllu")
        return next((row for row in _table("known_files.tsv") if (row["release"], row["file"]) == wanted), {})

    def __str__(self) -> str:
        return f"{self.repository} ({self.split}, release {self.release})"


def check_release(release: str) -> str:
    """Return the release without the `r` of its tag. Later 2.x releases than we know of are let through."""
    release = release.removeprefix("r")
    if release not in RELEASES and not re.fullmatch(r"2\.[2-3][0-9]", release):
        raise TreelensError(f"unknown UD release '{release}'; releases are named like '2.4' or '2.15'")
    return release


def _pud(code: str, release: str, names: dict[str, str]) -> str:
    if code not in names:
        by_name = {name.lower(): known for known, name in names.items()}
        hint = suggestion(by_name.get(code.lower(), code.lower()), _FIRST_PUD_RELEASE)
        raise TreelensError(f"unknown language '{code}': give a code such as 'en' or a name like 'English-EWT'{hint}")
    if code not in _FIRST_PUD_RELEASE:
        raise TreelensError(f"{names[code]} has no PUD treebank; name another, in the form '{names[code]}-NAME'")
    first = _FIRST_PUD_RELEASE[code]
    if release in RELEASES[: RELEASES.index(first)]:
        raise TreelensError(f"UD release {release} lacks {names[code]} PUD, which first appeared in {first}")
    return f"{names[code]}-PUD"


def identify(name: str, release: str) -> UdTreebank:
    """Understand `en` (its PUD), `English-EWT`, `UD_English-EWT` or `en_ewt`, then `:train` or `:dev` if not test."""
    release = check_release(release)
    title, _, split = name.partition(":")
    if split not in ("", "train", "dev", "test"):
        raise TreelensError(f"unknown split '{split}' in '{name}' (choose from train, dev, test)")
    names = {row["code"]: row["name"] for row in _table("languages.tsv")}
    title = title.removeprefix("UD_")
    if match := re.fullmatch(r"([a-z]{2,3})_([a-z0-9]+)", title):
        if match[1] not in names:
            raise TreelensError(f"unknown language '{match[1]}' in '{name}'{suggestion(match[1], names)}")
        title = f"{names[match[1]]}-{match[2].upper()}"
    elif not re.fullmatch(r"[A-Za-z_]+-[A-Za-z0-9]+", title):
        title = _pud(title, release, names)
    spellings = {row["repository"].lower(): row["repository"] for row in _table("known_files.tsv")}
    repository = spellings.get(f"ud_{title.lower()}", f"UD_{title}")
    codes = {row["name"].lower(): row["code"] for row in _table("languages.tsv")}
    return UdTreebank(release, repository, codes.get(title.rpartition("-")[0].lower(), ""), split or "test")
