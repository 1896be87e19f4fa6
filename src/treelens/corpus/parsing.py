"""From one sentence's rows to a `Sentence`, or to the faults that keep its words from forming trees."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from treelens.corpus.formats import BadRow, Block, column_names, parse_row
from treelens.corpus.punctuation import UNIVERSAL_TAGS, is_escaped, punctuation_evidence, unescape
from treelens.corpus.sentence import (
    ConlluRow,
    NoTree,
    Sentence,
    faulty_ranges,
    is_comment,
    spelled_text,
    without_spaces,
)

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


_NUMBER = re.compile(r"[0-9]{1,9}")


@dataclass(frozen=True)
class Fault:
    line_number: int
    cause: str


def _id_faults(words: Mapping[int, ConlluRow]) -> list[Fault]:
    for expected, (line_number, word) in enumerate(words.items(), 1):
        if int(word.id) != expected:
            hint = "; a blank line may be missing before it" if word.id == "1" else ""
            return [Fault(line_number, f"gap in the word ids: expected {expected}, found {word.id}{hint}")]
    return []


def _head_faults(words: Mapping[int, ConlluRow]) -> list[Fault]:
    unannotated = [line_number for line_number, word in words.items() if word.head == "_"]
    if unannotated:
        return [Fault(unannotated[0], f"the head is unannotated ('_') for {len(unannotated)} of {len(words)} words")]
    return [
        Fault(line_number, f"head '{word.head}' is out of range 0 to {len(words)}")
        for line_number, word in words.items()
        if not _NUMBER.fullmatch(word.head) or int(word.head) > len(words)
    ]


def _cycle_faults(words: Mapping[int, ConlluRow]) -> list[Fault]:
    line_numbers = list(words)
    head_of = {int(word.id): int(word.head) for word in words.values()}
    faults = []
    if 0 not in head_of.values():
        faults.append(Fault(line_numbers[0], "no root: no word has head 0"))
    # Climb from each word until a word that was seen before. If it was seen on this same climb, that is a cycle.
    climb_that_saw = {0: 0}
    for start in head_of:
        word = start
        while word not in climb_that_saw:
            climb_that_saw[word] = start
            word = head_of[word]
        if climb_that_saw[word] == start:
            faults.append(Fault(line_numbers[word - 1], f"cycle: word {word} is its own ancestor"))
    return faults


def tree_faults(words: Mapping[int, ConlluRow]) -> list[Fault]:
    """`words` maps line numbers to a sentence's words. Each check relies on those before it having passed."""
    return _id_faults(words) or _head_faults(words) or _cycle_faults(words)


def _parse_rows(block: Block) -> tuple[dict[int, ConlluRow], list[Fault]]:
    """The rows by their line numbers, and the faults of the lines that are not rows."""
    columns, text = column_names(block), block.comment("text")
    rows, faults = {}, []
    for place, (line_number, line) in enumerate(block.rows().items(), 1):
        try:
            rows[line_number] = parse_row(line, columns, text, place)
        except BadRow as error:
            faults.append(Fault(line_number, str(error)))
    return rows, faults


def stated_heads(block: Block) -> list[str]:
    """The HEAD cell of each word that can be read."""
    rows, _ = _parse_rows(block)
    return [row.head for row in rows.values() if row.is_word]


def _seems_cut_off(block: Block, rows: Sequence[ConlluRow], faults: Sequence[Fault]) -> bool:
    """Whether a sentence with no blank line after it shows that the file's end is missing."""
    if any("out of range" in fault.cause for fault in faults):
        return True
    if faults:  # a cut spoils only the last line, so faults on earlier lines too have another cause
        if faults[0].line_number == max(block.lines):
            return True
        if not rows:
            return False
    spelled, text = without_spaces(spelled_text(rows)), without_spaces(block.comment("text"))
    return text.startswith(spelled) and text != spelled


def _unescaped(word: ConlluRow, notes: Notes) -> ConlluRow:
    form = unescape(word.form)
    if form == word.form:
        return word
    notes.unescaped_words += 1
    return word._replace(form=form)


def _normalised(words: Sequence[ConlluRow], text: str, notes: Notes) -> list[ConlluRow]:
    """The words as UD would have them: without Penn Treebank escapes, and with punctuation tagged `PUNCT`."""
    if all(word.upos in UNIVERSAL_TAGS for word in words):
        return [_unescaped(word, notes) if is_escaped(word, text) else word for word in words]
    notes.sentences_without_universal_tags += 1
    words = [_unescaped(word, notes) for word in words]
    retagged = []
    for word, evidence in zip(words, punctuation_evidence(words), strict=True):
        if evidence:
            notes.punctuation_evidence.add(evidence)
            upos = "PUNCT"
        else:
            upos = word.upos if word.upos in UNIVERSAL_TAGS else "_"
        # The treebank's tag moves to XPOS, unless a finer one is there already.
        xpos = word.upos if word.xpos == "_" and upos != word.upos else word.xpos
        retagged.append(word._replace(upos=upos, xpos=xpos))
    return retagged


def parse(block: Block, path: Path, position: int, notes: Notes, has_tree: bool) -> Sentence | list[Fault]:
    """The sentence in a block of the file at `path`, or its faults. Whatever is mended on the way goes in `notes`."""
    rows, faults = _parse_rows(block)
    word_rows = {line_number: row for line_number, row in rows.items() if row.is_word}
    last_line_number = max(block.lines)
    if not faults:
        check = tree_faults if has_tree else _id_faults
        faults = check(word_rows) if word_rows else [Fault(last_line_number, "the sentence has no words")]
    if not block.ends_in_blank_line and _seems_cut_off(block, list(rows.values()), faults):
        faults.append(Fault(last_line_number, "the file ends inside this sentence, and may be cut off"))
    if faults:
        return faults

    line_numbers = list(rows)
    for index, cause in faulty_ranges(list(rows.values())).items():
        notes.faulty_ranges.append(f"{path}:{line_numbers[index]}: {cause}")
        del rows[line_numbers[index]]
    words = _normalised(list(word_rows.values()), block.comment("text"), notes)
    rows.update(zip(word_rows, words, strict=True))
    comments = [line for line in block.lines.values() if is_comment(line)]
    sent_id = block.comment("sent_id") or str(position)
    return Sentence(
        position=position,
        sent_id=sent_id,
        words=[word.form for word in words],
        upos=[word.upos for word in words],
        xpos=[word.xpos for word in words],
        heads=[int(word.head) for word in words] if has_tree else NoTree(sent_id),
        relations=[word.deprel for word in words] if has_tree else NoTree(sent_id),
        conllu="\n".join(comments + [row.line for row in rows.values()]),
    )
