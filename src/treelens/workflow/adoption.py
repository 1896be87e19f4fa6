"""Recognises stored results that an upgrade or a changed setting leaves exactly as they would be computed now."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treelens import __version__
from treelens.core.selection import Selection
from treelens.errors import TreelensError
from treelens.jobs.job import Job
from treelens.jobs.settings import DecodeSettings, ScoreSettings, ShardSettings, TreebankSettings
from treelens.jobs.steps import FETCH_TREEBANK
from treelens.runtime import cache_folder
from treelens.store.files import digest, read_note, write_note
from treelens.store.provenance import Record

if TYPE_CHECKING:
    from treelens.results.treebank import TreebankFile


class Adoption:
    """It reads stored Parquet files, and so imports Arrow only once a question needs that."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._treebank = cache(self._open_treebank)

    def _open_treebank(self, path: str) -> "TreebankFile":
        from treelens.results.treebank import TreebankFile

        return TreebankFile(self._root / path)

    def versions(self, job: Job[Any], record: Record) -> Mapping[str, str]:
        """The versions that the stored result counts as having. The first release recorded none: all were 1."""
        versions = record.recipe.versions or dict.fromkeys(job.versions, "1")
        if job.step is FETCH_TREEBANK and versions != job.versions and self._reads_the_same(job, record):
            return job.versions
        return versions

    def settings(self, job: Job[Any], stored: Any, record: Record) -> Any:
        """The settings that the stored result counts as having."""
        limits = [getattr(settings, "max_words", None) for settings in (stored, job.settings)]
        if limits[0] != limits[1]:
            longest = self._treebank(job.inputs["treebank"]).longest
            if all(limit is None or longest <= limit for limit in limits):
                stored = replace(stored, max_words=job.settings.max_words)
        if isinstance(stored, TreebankSettings):
            stored = self._treebank_settings(job, stored, record)
        if isinstance(stored, ScoreSettings | ShardSettings) and self._selects_the_same(job, stored.selection):
            stored = replace(stored, selection=job.settings.selection)
        if record.recipe.versions is None and isinstance(stored, DecodeSettings):
            stored = replace(stored, usual_symmetrisation=self._first_release_symmetrisation(job, stored))
        return stored

    def why_fed_otherwise(self, job: Job[Any], stored: Any, record: Record) -> str | None:
        """For a job whose `input_format` is not the stored one. That may change no id, as with WordPiece."""
        from treelens.workflow.model_inputs import why_fed_otherwise  # which imports the tokenizers

        return why_fed_otherwise(job, record, stored.input_format)

    def _treebank_settings(
        self, job: Job[TreebankSettings], stored: TreebankSettings, record: Record
    ) -> TreebankSettings:
        planned = job.settings
        if stored.skip_invalid != planned.skip_invalid and not self._treebank(job.path).invalid():
            stored = replace(stored, skip_invalid=planned.skip_invalid)
        # A download's checksum is unknown beforehand. It is taken to be the file that the mirror had.
        checksums_read = tuple(record.sources[0]["files"].values())
        if planned.sha256 in ((None,), checksums_read):
            stored = replace(stored, sha256=planned.sha256)
        return stored

    def _selects_the_same(self, job: Job[Any], stored: Selection) -> bool:
        """As when a sample is no smaller than the treebank, or the seed changes and nothing is sampled."""
        planned: Selection = job.settings.selection
        if stored == planned or stored.held_out or replace(stored, seed=planned.seed, sample=planned.sample) != planned:
            return False
        size = self._treebank(job.inputs["treebank"]).size
        return all(selection.sample is None or selection.sample >= size for selection in (stored, planned))

    def held_out_other_sentences(self, job: Job[Any], record: Record) -> bool:
        """The first release held a treebank's sentences out by position, even where its translations' differ."""
        if record.recipe.versions is not None:
            return False
        stored = record.recipe.settings
        if not (stored.get("selection", {}).get("held_out") or stored.get("named", {}).get("data_mode") == "held_out"):
            return False
        treebanks = [self._treebank(path) for path in job.inputs.values() if path.startswith("treebanks/")]
        return any(treebank.parallel_order != sorted(treebank.parallel_order) for treebank in treebanks)

    def trained_on_other_data(self, job: Job[Any]) -> bool:
        """The first release's records do not tell training data from validation data, but its `training` table does."""
        if "weights" not in job.outputs:
            return False
        from treelens.store.parquet import Reader

        (row,) = Reader(self._root / job.outputs["training"]).rows(["data"])
        planned = [name.partition("/")[2] for name in job.inputs if name.startswith(("train/", "text/"))]
        return bool(row["data"] != ", ".join(planned))

    def _first_release_symmetrisation(self, job: Job[DecodeSettings], stored: DecodeSettings) -> str | None:
        """Its records leave the method's usual one unnamed, but its trees say which that was."""
        from treelens.store.scores import ScoresFile
        from treelens.store.trees import TreesFile

        if all(decoding.symmetrisation or decoding.directed for decoding in stored.ways):
            return None
        if ScoresFile(self._root / job.outputs["excerpt"]).header.causal:  # then the usual one plays no part
            return job.settings.usual_symmetrisation
        return TreesFile(self._root / job.outputs["trees"]).readings[0].decoding.symmetrisation

    def _reads_the_same(self, job: Job[TreebankSettings], record: Record) -> bool:
        """A newer reader differs only on unusual files, so it is asked before every model is rerun for its sake."""
        note = cache_folder("readings") / digest([record.sha256, job.key, __version__])
        answer = read_note(note)
        if answer is None:
            answer = "same" if self._compare_readings(job) else "different"
            write_note(note, answer)
        return answer == "same"

    def _compare_readings(self, job: Job[TreebankSettings]) -> bool:
        from treelens.corpus.fetch import check_complete, find_in_cache
        from treelens.corpus.reader import read
        from treelens.corpus.sentence import Sentence

        files = [Path(file) for file in job.options.source_files]
        if job.settings.ud and not files:
            files = find_in_cache(job.settings.ud)
        if not files:  # an official file, which every reader reads alike, is not worth a download
            return True
        stored = self._treebank(job.path).sentences()
        fresh = (sentence for sentence in read(files, job.settings.skip_invalid) if isinstance(sentence, Sentence))
        try:
            if job.settings.ud and not job.options.source_files:
                check_complete(job.settings.ud, files)
            return all(one == other for one, other in zip_longest(stored, fresh))
        except TreelensError:  # the job will say why
            return False
