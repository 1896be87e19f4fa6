"""What a user should know about how a treebank was read, although none of it stops the reading."""

from dataclasses import dataclass, field

MAX_LISTED = 20


@dataclass
class Notes:
    """Filled in as a treebank is read. Print or store `lines()` once all of it has been."""

    sentences_without_universal_tags: int = 0
    punctuation_evidence: set[str] = field(default_factory=set)
    unescaped_words: int = 0
    masked_words: int = 0
    masked_sentences: int = 0
    sentences_with_several_roots: int = 0
    faulty_ranges: list[str] = field(default_factory=list)
    """Each as `file:line: cause`."""

    @property
    def has_faults(self) -> bool:
        """Whether anything was left out, so that the treebank can be used but should not be called valid."""
        return bool(self.faulty_ranges or self.masked_sentences)

    def lines(self) -> list[str]:
        """One line for each note. A clean UD treebank has none."""
        lines = []
        if self.punctuation_evidence:
            evidence = " and by ".join(sorted(self.punctuation_evidence))
            lines.append(f"the tags are not universal ones, so punctuation was recognised by {evidence}")
        elif self.sentences_without_universal_tags:
            lines.append("the tags are not universal ones, and no word was recognised as punctuation")
        counts = {
            "words restored from Penn Treebank escapes such as -LRB-": self.unescaped_words,
            "sentences left out because their text is masked": self.masked_sentences,
            "masked words in sentences that were kept": self.masked_words,
            "sentences with several roots, whose trees no gold edge joins": self.sentences_with_several_roots,
        }
        lines += [f"{what}: {count}" for what, count in counts.items() if count]
        lines += [f"{fault}; the range was left out, and its words kept" for fault in self.faulty_ranges[:MAX_LISTED]]
        if len(self.faulty_ranges) > MAX_LISTED:
            lines.append(f"further ranges left out: {len(self.faulty_ranges) - MAX_LISTED}")
        return lines
