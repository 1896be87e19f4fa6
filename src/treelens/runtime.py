"""What a process needs from its surroundings: a cache folder, progress, logging and a clean exit."""

import atexit
import ctypes
import gc
import io
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from treelens.errors import TreelensError, first_line, log, plug_in_fault

PACKAGE = Path(__file__).parent


def _can_write(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


def _spare_cache() -> Path:
    """For a home or cache folder that is read-only, as in many containers. It holds code, so it must be ours alone."""
    folder = Path(tempfile.gettempdir(), f"treelens-cache-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise TreelensError(f"the cache is read-only, and {folder} is someone else's; set TREELENS_CACHE")
    return folder


def usual_cache() -> Path:
    """The user's cache, which `TREELENS_CACHE` moves. It may be read-only."""
    import platformdirs

    return Path(os.environ.get("TREELENS_CACHE") or platformdirs.user_cache_dir("treelens"))


def cache_folder(name: str) -> Path:
    """A subfolder of the cache that can be written to."""
    folder = usual_cache() / name
    if not _can_write(folder):
        folder = _spare_cache() / name
        folder.mkdir(exist_ok=True)
    return folder


def redirect_read_only_cache() -> None:
    """Snakemake cannot start without writing to the user's cache. Models and treebanks stay where they are."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    if _can_write(user_cache / "snakemake"):
        return
    for variable, folder in (("HF_HOME", "huggingface"), ("TREELENS_CACHE", "treelens")):
        if (user_cache / folder).is_dir():
            os.environ.setdefault(variable, str(user_cache / folder))
    os.environ["XDG_CACHE_HOME"] = str(_spare_cache())


def progress(label: str, total: float | None, unit: str = "sentence", initial: int = 0) -> Any:
    """A bar that stays hidden for short work, and redraws rarely when it goes to a file."""
    from tqdm import tqdm

    interval = 0.5 if sys.stderr.isatty() else 20
    return tqdm(desc=label, total=total, unit=unit, initial=initial, delay=3, mininterval=interval, maxinterval=60)


def reuse_freed_memory() -> None:
    """Stop glibc from returning each large buffer to the kernel, only to fault it in again for the next layer."""
    trim_threshold, mmap_threshold = -1, -3
    with suppress(OSError, AttributeError):  # other C libraries have no such setting
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 512 << 20)


def collect_garbage_rarely() -> None:
    """Imports make a million objects that are never freed, and Python would walk them over and over, and at exit."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


@contextmanager
def as_program(log_file: Path | None = None) -> Iterator[None]:
    """Show messages, and turn a user's error or a failed write into one line and exit status 1."""
    for handler in log.handlers:
        handler.close()
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    log.propagate = False
    logging.raiseExceptions = False  # a full disk should be reported once, by the write that matters
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that is not UTF-8 cannot show every word
        sys.stdout.reconfigure(errors="backslashreplace")
    reuse_freed_memory()
    try:
        if log_file:
            log.addHandler(logging.FileHandler(log_file, "w", encoding="utf-8"))
        yield
    except KeyboardInterrupt:
        log.error("interrupted")
        raise SystemExit(130) from None
    except (TreelensError, OSError) as error:
        cause = isinstance(error, OSError) and plug_in_fault(error) or error
        log.error("error: %s", cause, exc_info=bool(os.environ.get("TREELENS_TRACEBACK")))
        raise SystemExit(1) from None
    except Exception as error:
        if fault := plug_in_fault(error):
            log.error("error: %s", fault, exc_info=bool(log_file or os.environ.get("TREELENS_TRACEBACK")))
        else:
            log.exception("internal error: %s: %s", type(error).__name__, first_line(error))
        raise SystemExit(1) from None
