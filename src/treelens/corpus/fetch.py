"""Finds a UD treebank in a mirror folder, or downloads it into the cache."""

import hashlib
import os
import re
import time
from pathlib import Path

from treelens.corpus.catalogue import UdTreebank
from treelens.errors import TreelensError
from treelens.runtime import cache_folder

GITHUB = "https://raw.githubusercontent.com/UniversalDependencies"
ATTEMPTS = 3


def find_in_mirror(treebank: UdTreebank, mirror: Path) -> list[Path]:
    """The treebank's files in a mirror or an unpacked official release, or none."""
    if not mirror.is_dir():
        raise TreelensError(f"the UD mirror {mirror} is not a folder")
    folders = [mirror / f"r{treebank.release}", mirror / f"ud-treebanks-v{treebank.release}"]
    # A folder whose name gives another release must not pass for this one.
    named = re.fullmatch(r"(?:r|ud-treebanks-v)(\d\.\d+)", mirror.resolve().name)
    if not named or named[1] == treebank.release:
        folders.append(mirror)
    for folder in folders:
        for repository in folder.glob("UD_*"):
            if repository.name.lower() == treebank.repository.lower():
                whole = sorted(repository.glob(f"{treebank.stem}.conllu"))
                return whole or sorted(repository.glob(f"{treebank.stem}-*.conllu"))
    return []


def _how_to_supply(treebank: UdTreebank) -> str:
    return (
        f"put it at DIR/r{treebank.release}/{treebank.repository}/{treebank.stem}.conllu, or unpack the official "
        "release in DIR, and set TREELENS_UD_MIRROR=DIR"
    )


def _download(treebank: UdTreebank, name: str) -> Path | None:
    """The cached file, or None if the server has no such file."""
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    url = f"{os.environ.get('TREELENS_UD_URL', GITHUB)}/{treebank.repository}/r{treebank.release}/{name}"
    folder = cache_folder("ud") / f"r{treebank.release}" / treebank.repository
    for attempt in range(ATTEMPTS):
        time.sleep(attempt**2 / 2)
        try:
            downloader = pooch.HTTPDownloader(timeout=60)
            return Path(pooch.retrieve(url, treebank.known.get("sha256"), name, folder, downloader=downloader))
        except requests.RequestException as error:
            status = None if error.response is None else error.response.status_code
            if status == 404:
                return None
            cause = f"HTTP {status}" if status else "no connection, or it broke"
        except ValueError:
            cause = "its checksum is wrong"
    raise TreelensError(f"could not download {url} in {ATTEMPTS} tries ({cause}); {_how_to_supply(treebank)}")


def _download_parts(treebank: UdTreebank) -> list[Path]:
    if not treebank.code:
        raise TreelensError(f"the language of {treebank} is unknown: check its spelling, or {_how_to_supply(treebank)}")
    if whole := _download(treebank, f"{treebank.stem}.conllu"):
        return [whole]
    # Large training sets come in lettered parts, not always consecutive ones, which may be numbered in turn.
    parts = []
    for letter in "abcdefghijklmnopqrstuvwxyz" if treebank.split == "train" else "":
        if part := _download(treebank, f"{treebank.stem}-{letter}.conllu"):
            parts.append(part)
            continue
        number = 1
        while part := _download(treebank, f"{treebank.stem}-{letter}-{number}.conllu"):
            parts.append(part)
            number += 1
    if not parts:
        raise TreelensError(f"UD has no {treebank}: check the name, the split and the release")
    return parts


def fetch(treebank: UdTreebank, mirror: Path | None) -> list[Path]:
    """The treebank's files, verified if their checksum is known. With a mirror, the network is never used."""
    if mirror is None:
        return _download_parts(treebank)
    files = find_in_mirror(treebank, mirror)
    if not files:
        raise TreelensError(f"the mirror {mirror} lacks {treebank}; {_how_to_supply(treebank)}")
    expected = treebank.known.get("sha256")
    if expected and hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest() != expected:
        raise TreelensError(
            f"{files[0]}: its checksum is not that of {treebank}; replace it, or list it under treebanks.files"
        )
    return files


def licence(treebank: UdTreebank, file: Path) -> str | None:
    """The licence that we know of, or that the README beside `file` declares."""
    if treebank.known:
        return treebank.known["licence"]
    for readme in file.parent.glob("README*"):
        if match := re.search(r"^License: *(.+)$", readme.read_text("utf-8", "replace"), re.MULTILINE):
            return match[1].strip()
    return None
