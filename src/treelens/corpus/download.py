"""Downloads single files. urllib3 repeats a failed request, and Pooch a transfer that was cut off or corrupted."""

from pathlib import Path
from typing import Any

import pooch
import requests
from requests.adapters import HTTPAdapter, Retry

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
