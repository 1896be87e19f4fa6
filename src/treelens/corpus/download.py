"""Downloads a UD treebank. The server cannot list a folder, so each name that its files may have is tried.

urllib3 repeats a failed request, and Pooch a transfer that was cut off or corrupted.
"""

import os
from itertools import count, product
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import pooch
import requests
from requests.adapters import HTTPAdapter, Retry

from treelens.corpus.catalogue import STATISTICS, UdTreebank
from treelens.errors import log

ATTEMPTS = 3
_TIMEOUT_SECONDS = 60
_PASSING_FAILURES = (408, 429, 500, 502, 503, 504)


class DownloadError(Exception):
    """Its message names the address and the cause. Pooch does not retry it."""

    def __init__(self, url: str, cause: str) -> None:
        super().__init__(f"could not download {url} ({cause})")


class _NotFound(Exception):
    """The server has no such file. Pooch does not retry it."""


class _AnnouncedRetry(Retry):  # type: ignore[misc]
    """Says why nothing is happening while it honours `Retry-After`."""

    def sleep_for_retry(self, response: Any) -> Any:
        if seconds := self.get_retry_after(response):
            log.warning("the server asks us to wait %.0f s before downloading", seconds)
        return super().sleep_for_retry(response)


class Downloader:
    """Saves files in one folder, over the connections of one session."""

    def __init__(self, folder: Path, session: requests.Session) -> None:
        pooch.get_logger().setLevel("WARNING")
        retry = _AnnouncedRetry(
            total=ATTEMPTS - 1, backoff_factor=1, status_forcelist=_PASSING_FAILURES, raise_on_status=False
        )
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        self.folder = folder
        self._session = session

    def _transfer(self, url: str, destination: str, _: pooch.Pooch) -> None:
        try:
            response = self._session.get(url, stream=True, timeout=_TIMEOUT_SECONDS)
        except requests.RequestException:
            raise DownloadError(url, "no connection") from None
        with response:
            if response.status_code == 404:
                response.raw.drain_conn()  # so that the connection can be used again
                raise _NotFound
            if not response.ok:
                raise DownloadError(url, f"HTTP {response.status_code}")
            with open(destination, "wb") as file:
                file.writelines(response.iter_content(1 << 20))

    def get(self, folder_url: str, name: str, sha256: str | None = None) -> Path | None:
        """The saved file, downloaded unless it is there already. None if the server has no such file."""
        url = f"{folder_url}/{name}"
        store = pooch.Pooch(self.folder, f"{folder_url}/", registry={name: sha256}, retry_if_failed=ATTEMPTS - 1)
        try:
            return Path(store.fetch(name, downloader=self._transfer))
        except _NotFound:
            return None
        except requests.RequestException:
            raise DownloadError(url, f"the connection broke in {ATTEMPTS} tries") from None
        except ValueError:
            raise DownloadError(url, f"its checksum is wrong in {ATTEMPTS} tries") from None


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
    """Save the treebank's one file, or all its parts, in `folder`. Returns none if the server lacks it."""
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
