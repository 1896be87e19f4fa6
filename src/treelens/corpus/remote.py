"""Downloads a UD treebank. The server cannot list a folder, so each name that its files may have is tried."""

import os
from itertools import count, product
from pathlib import Path
from string import ascii_lowercase

import requests

from treelens.corpus.catalogue import STATISTICS, UdTreebank
from treelens.corpus.download import Downloader, DownloadError
from treelens.errors import log

GITHUB = "https://raw.githubusercontent.com/UniversalDependencies"
_READMES = ("README.md", "README.txt")


def _folder_urls(treebank: UdTreebank) -> list[str]:
    server = os.environ.get("TREELENS_UD_URL", GITHUB)
    return [f"{server}/{name}/r{treebank.release}" for name in dict.fromkeys(treebank.repository_names)]


def _numbered_parts(downloader: Downloader, url: str, start_of_name: str, first_number: int) -> list[Path]:
    parts = []
    for number in count(first_number):
        part = downloader.get(url, f"{start_of_name}{number}.conllu")
        if part is None:
            break
        parts.append(part)
    return parts


def _parts(downloader: Downloader, url: str, stem: str) -> list[Path]:
    """The parts of a large training set, whose letters need not be consecutive.

    A part is `train-c`, or in Czech `train-ca` and `train-ct`. One that is still too large is split again, into
    `train-a-1`, `train-a-2` and so on, or in Czech `train-wt0`, `train-wt1` and so on.
    """
    parts = []
    for letter, second_letter in product(ascii_lowercase, ("", "a", "t")):
        name = f"{stem}-{letter}{second_letter}"
        if part := downloader.get(url, f"{name}.conllu"):
            parts.append(part)
        elif second_letter:
            parts += _numbered_parts(downloader, url, name, first_number=0)
        else:
            parts += _numbered_parts(downloader, url, f"{name}-", first_number=1)
    return parts


def _data_files(downloader: Downloader, treebank: UdTreebank) -> list[Path]:
    urls = _folder_urls(treebank)
    for url, stem in product(urls, treebank.stems):
        if whole := downloader.get(url, f"{stem}.conllu", treebank.known.get("sha256")):
            return [whole]
    if treebank.split == "train":
        for url in urls:
            if parts := _parts(downloader, url, treebank.stem):
                downloader.get(url, STATISTICS)
                return parts
    return []


def download_files(treebank: UdTreebank, folder: Path) -> list[Path]:
    """Its one file or all of its parts, saved in `folder`. Empty if the server lacks it."""
    with requests.Session() as session:
        return _data_files(Downloader(folder, session), treebank)


def download_readme(treebank: UdTreebank, folder: Path) -> None:
    """The README declares the licence. The treebank can be used without it, so a failure is only a warning."""
    with requests.Session() as session:
        downloader = Downloader(folder, session)
        try:
            for url, name in product(_folder_urls(treebank), _READMES):
                if downloader.get(url, name):
                    return
        except DownloadError as error:
            log.warning("warning: the licence of %s is not recorded: %s", treebank, error)
