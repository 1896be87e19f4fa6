"""The catalogue of Universal Dependencies: from what a user calls a treebank to what a release calls it."""

import csv
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from treelens.errors import TreelensError, suggestion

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


STATISTICS = "stats.xml"
"""The file in which a repository states its sizes."""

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
# For a release that has none of the above, as 2.12 lacks Portuguese-GSD.
_RESERVE_TEST_TREEBANKS = {"pt": ["Portuguese-Bosque"]}

_SHORT_NAME = re.compile(r"(?P<code>[a-z]{2,3})_(?P<treebank>[a-z0-9]+)")
_LONG_NAME = re.compile(r"[A-Za-z_]+-[A-Za-z0-9]+")
_FILE_NAME = re.compile(r"(?P<prefix>(?P<code>[a-z]{2,3})(_[a-z0-9]+)?)(-ud-(?P<split>train|dev|test)(\.conllu)?)?")


@dataclass(frozen=True)
class UdTreebank:
    """One split of one treebank in one release, such as `UdTreebank("2.4", "UD_English-EWT", "en", "test")`.

    `code` is empty for a language newer than the catalogue, unless the user gave it.
    """

    release: str
    repository: str
    code: str
    split: str

    @property
    def prefix(self) -> str:
        """How its files' names begin, such as `en_ewt`."""
        return file_prefix(self.repository, self.code)

    @property
    def stem(self) -> str:
        """The file's name without `.conllu`, or the common start of its parts' names."""
        return f"{self.prefix}-ud-{self.split}"

    @property
    def repository_names(self) -> list[str]:
        """The release's name for it, then its earlier and later ones: a clone or a server may use any of them."""
        other_names = [entry.name for entry in all_names(self.prefix) if not entry.is_in(self.release)]
        return [name_in_release(self.prefix, self.release) or self.repository, *other_names]

    @property
    def stems(self) -> list[str]:
        """`stem`, then the stems that go with its other names."""
        stems = [f"{file_prefix(name, self.code)}-ud-{self.split}" for name in self.repository_names]
        return list(dict.fromkeys([self.stem, *stems]))

    @property
    def known(self) -> dict[str, str]:
        """`sha256`, `sentences` and `licence`, if we have seen this file."""
        for row in read_table("known_files.tsv"):
            if row["release"] == self.release and row["file"] == f"{self.stem}.conllu":
                return row
        return {}

    def __str__(self) -> str:
        return f"{self.repository} ({self.split}, release {self.release})"


def _pud_repository(code: str, release: str) -> str:
    names = language_names()
    if code not in names:
        pud_codes = [language_code(entry.name) for entry in repositories() if entry.name.endswith("-PUD")]
        hint = suggestion(language_code(code) or code.lower(), pud_codes)
        raise TreelensError(f"unknown language '{code}': give a code such as 'en' or a name like 'English-EWT'{hint}")
    language, entries = names[code], all_names(f"{code}_pud")
    if not entries:
        raise TreelensError(f"{language} has no PUD treebank; name another, in the form '{language}-NAME'")
    pud = entries[0]
    if not pud.is_in(release):
        raise TreelensError(f"UD release {release} lacks {language} PUD, which first appeared in {pud.releases[0]}")
    return pud.name


def _repository_as_given(title: str, release: str) -> str:
    if match := _SHORT_NAME.fullmatch(title):
        code, names = match["code"], language_names()
        if code not in names:
            raise TreelensError(
                f"unknown language '{code}' in '{title}': if it is newer than our catalogue, name the treebank in "
                f"full, as 'Language-Name/{title}'{suggestion(code, names)}"
            )
        # A renamed language has two names, and the treebank may have had only one of them.
        for entry in all_names(title):
            if file_prefix(entry.name) == title:
                return f"{entry.name.partition('-')[0]}-{match['treebank'].upper()}"
        return f"UD_{names[code]}-{match['treebank'].upper()}"
    # Before release 2.2, a language's first treebank was named after the language alone.
    if _LONG_NAME.fullmatch(title) or name_in_release(language_code(title), release) == f"UD_{title}":
        return f"UD_{title}"
    return _pud_repository(title, release)


def _repository(title: str, release: str) -> str:
    """The name as given if it leads to the release's files, since results are stored under it. Else the release's."""
    given = _repository_as_given(title, release)
    prefix = file_prefix(given)
    released = name_in_release(prefix, release)
    is_a_real_name = any(entry.name.lower() == given.lower() for entry in all_names(prefix))
    if released and (file_prefix(released) != prefix or not is_a_real_name):
        return released
    spellings = {row["repository"].lower(): row["repository"] for row in read_table("known_files.tsv")}
    return spellings.get(given.lower(), given)


def _named_in_full(title: str, release: str, split: str) -> UdTreebank:
    """`Language-Name/xx_name`, or the file's whole name after the slash. The catalogue is not needed."""
    folder, _, file = title.partition("/")
    match = _FILE_NAME.fullmatch(file)
    if not match or not re.fullmatch(r"\w+(-\w+)?", folder) or match["prefix"] != file_prefix(folder, match["code"]):
        raise TreelensError(f"'{title}' is not a UD treebank's folder and file, such as 'English-EWT/en_ewt'")
    if split and match["split"] not in (None, split):
        raise TreelensError(f"'{title}:{split}' names two splits")
    return UdTreebank(release, f"UD_{folder}", match["code"], split or match["split"] or "test")


def identify(name: str, release: str) -> UdTreebank:
    """Understand `en` (its PUD), `English-EWT`, `UD_English-EWT` or `en_ewt`, then `:train` or `:dev` if not test.

    A renamed treebank answers to each of its names in every release. One in a language that the catalogue lacks is
    named in full, like `English-EWT/en_ewt`.
    """
    release = check_release(release)
    title, _, split = name.partition(":")
    if split not in ("", "train", "dev", "test"):
        raise TreelensError(f"unknown split '{split}' in '{name}' (choose from train, dev, test)")
    title = title.removeprefix("UD_")
    if "/" in title:
        return _named_in_full(title, release, split)
    repository = _repository(title, release)
    return UdTreebank(release, repository, language_code(repository), split or "test")


def default_test_treebanks(language: str, release: str) -> list[str]:
    """The treebanks that may test a language's parser, best first, by the release's names. Only those that it has."""
    release = check_release(release)
    for table in (TEST_TREEBANKS, _RESERVE_TEST_TREEBANKS):
        names = [name_in_release(file_prefix(title), release) for title in table.get(language, [])]
        if any(names):
            return [name.removeprefix("UD_") for name in names if name]
    return []


def absence_hint(treebank: UdTreebank) -> str:
    """What the catalogue can say about a treebank that a server or a mirror lacks."""
    if name_in_release(treebank.prefix, treebank.release):
        return "the release has this treebank, but not every treebank has every split"
    having = {release for entry in all_names(treebank.prefix) for release in entry.releases}
    if having:
        listed = ", ".join(release for release in RELEASES if release in having)
        return f"release {treebank.release} lacks this treebank, which is in {listed}"
    titles = [entry.name.removeprefix("UD_") for entry in repositories() if entry.is_in(treebank.release)]
    return f"check the name, the split and the release{suggestion(treebank.repository.removeprefix('UD_'), titles)}"
