"""What a training job saves as it goes, so that another attempt can resume."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from treelens.errors import log
from treelens.models.tuned_weights import Weights, load_weights, save_weights
from treelens.store.files import digest, remove_partial
from treelens.store.provenance import Recorder, remove

History = list[dict[str, Any]]


class Checkpoints:
    """One file beside the `weights` to come, replaced every so many `seconds`."""

    def __init__(self, weights: Path, seconds: float, recorder: Recorder) -> None:
        self._path, self._seconds, self._recorder = weights.with_name("checkpoint.safetensors"), seconds, recorder
        self._run = digest([recorder.key, [sorted(source["files"].values()) for source in recorder.sources]])
        self._saved = time.monotonic()

    def offer(self, state: Callable[[], Mapping[str, Tensor]], history: History) -> None:
        if time.monotonic() - self._saved >= self._seconds:
            save_weights(self._path, "checkpoint", state(), {"run": self._run, "history": history}, self._recorder)
            self._saved = time.monotonic()

    def resume(self) -> Weights | None:
        """What an earlier attempt at this very run had saved, with its finished steps under `history`."""
        remove_partial(self._path)
        if not self._path.exists():
            return None
        stored = load_weights(self._path, "checkpoint")
        if stored.header["run"] != self._run:
            log.warning("warning: %s is from other settings, data or code; training from the start", self._path)
            return None
        log.info("resuming after step %d", len(stored.header["history"]))
        self._recorder.facts["resumed_after_step"] = len(stored.header["history"])
        return stored

    def remove(self) -> None:
        remove(self._path)
