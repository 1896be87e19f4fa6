"""One language's stored systems, counted on the same sentences."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from pathlib import Path

from treelens.analysis.counts import SystemCounts, count_trees
from treelens.analysis.system import StoredSystem
from treelens.core.readings import GOLD_ROOT
from treelens.core.system import Selection
from treelens.plan.method import baseline_methods, methods_with
from treelens.store.treebank import TreebankFile, select


class Comparison:
    """What a table's `build` is given. A sentence that any system had to skip is left out for all of them.

    Attributes:
        systems: All the language's, baselines included.
        subset: The name of the study's own selection of sentences.
        treebank: The gold trees: the language's own, or those of the further annotation that `annotation` names.
        annotated: A comparison against each further annotation.
        left_out: The positions that are counted for no system.
        keep_subtypes: Whether `nsubj:pass` is counted apart from `nsubj`.
    """

    def __init__(
        self,
        treebank: TreebankFile,
        systems: Sequence[StoredSystem],
        selection: Selection,
        annotations: Sequence[TreebankFile] = (),
        keep_subtypes: bool = False,
        files: Iterable[Path] = (),
    ) -> None:
        self._files = set(files)
        self.treebank = treebank
        self.language = treebank.header.language
        self.systems = systems
        self.keep_subtypes = keep_subtypes
        selections = dict.fromkeys([selection, *(system.selection for system in systems)])
        subsets = [select(treebank, selection) for selection in selections]
        self.subset = subsets[0].name
        self._subsets = {subset.name: subset for subset in subsets}
        self.left_out = {sentence.position for sentence in treebank.invalid()}
        for system in systems:
            self.left_out |= system.skipped_positions()
        self._counts: dict[tuple[Path, str], SystemCounts] = {}
        self.annotated: list[Comparison] = []
        self.annotated = [self._against(annotation) for annotation in annotations]

    @property
    def annotation(self) -> str | None:
        return self.treebank.header.annotation

    def without(self, positions: Iterable[int]) -> "Comparison":
        """A copy of this comparison, with these sentences left out too."""
        other = copy(self)
        other.left_out = self.left_out.union(positions)
        other._counts = {}
        return other

    def _against(self, annotation: TreebankFile) -> "Comparison":
        """This comparison against a further annotation, less the systems that were built on the own gold trees."""
        other = self.without(sentence.position for sentence in annotation.invalid())
        other.treebank = annotation
        other.systems = [
            system
            for system in self.systems
            if system.id.method not in methods_with("follows_gold")
            and any(reading.decoding.root != GOLD_ROOT for reading in system.readings)
        ]
        return other

    def positions(self, subset: str) -> set[int]:
        """The positions in the named subset that every system could decode."""
        return self._subsets[subset].positions - self.left_out

    def file_of(self, system: StoredSystem, name: str) -> Path | None:
        """The system's NAME.parquet, if this study made one. A file that an earlier config left does not count."""
        path = system.folder / f"{name}.parquet"
        return path if path in self._files else None

    def systems_of(self, *methods: str) -> list[StoredSystem]:
        return [system for system in self.systems if system.id.method in methods]

    def baselines(self) -> list[StoredSystem]:
        return self.systems_of(*baseline_methods())

    def tested_systems(self) -> list[StoredSystem]:
        """All but the baselines."""
        baselines = self.baselines()
        return [system for system in self.systems if system not in baselines]

    def count(self, system: StoredSystem, subset: str | None = None) -> SystemCounts:
        """The system's counts on the named subset, which is by default the one that it was given."""
        subset = subset or system.subset
        if (system.folder, subset) not in self._counts:
            is_as_evaluated = self.annotation is None and not self.keep_subtypes and subset == system.subset
            if is_as_evaluated and self.positions(subset) == system.decoded_positions():
                counts = system.stored_counts()
            else:
                counts = count_trees(
                    self.treebank, system.trees(), self._subsets[subset], self.left_out, self.keep_subtypes
                )
            self._counts[system.folder, subset] = counts
        return self._counts[system.folder, subset]

    def count_all(self) -> list[SystemCounts]:
        """The baselines on every subset that another system was given, and then those systems."""
        tested = [self.count(system) for system in self.tested_systems()]
        subsets = list(dict.fromkeys(counts.subset for counts in tested)) or [self.subset]
        return [self.count(baseline, subset) for subset in subsets for baseline in self.baselines()] + tested


def comparisons(files: Iterable[Path], selection: Selection, keep_subtypes: bool = False) -> Iterator[Comparison]:
    """One for each treebank among a job's input files, with the systems whose trees are among them."""
    files = list(files)
    systems = [StoredSystem(path.parent) for path in files if path.name == "trees.parquet"]
    annotations = [TreebankFile(path) for path in files if path.name == "annotation.parquet"]
    for path in files:
        if path.name == "treebank.parquet":
            treebank = TreebankFile(path)
            of_language = [system for system in systems if system.id.language == treebank.header.language]
            further = [file for file in annotations if file.header.language == treebank.header.language]
            yield Comparison(treebank, of_language, selection, further, keep_subtypes, files)
