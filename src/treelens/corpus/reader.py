"""Streams the sentences of a treebank's files, and decides which faults refuse the whole treebank."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from treelens.corpus.formats import read_blocks
from treelens.corpus.parsing import Fault, Notes, parse, stated_heads
from treelens.corpus.punctuation import UNIVERSAL_TAGS
from treelens.corpus.sentence import NEEDS_GOLD_TREES, Sentence
from treelens.errors import TreelensError, log

_MASK = re.compile(r"_+|\*+|#+|\?+|█+|\ufffd+")
_SYMBOL_TAGS = ("PUNCT", "SYM")
_WORD_TAGS = UNIVERSAL_TAGS - {*_SYMBOL_TAGS, "X"}


def is_mask(form: str) -> bool:
    return bool(_MASK.fullmatch(form))


def masked_word_count(sentence: Sentence) -> int:
    """How many words are underscores although they are tagged as nouns, verbs and the like."""
    return sum(
        not form.strip("_") and tag in _WORD_TAGS for form, tag in zip(sentence.words, sentence.upos, strict=True)
    )


def is_masked(sentence: Sentence) -> bool:
    """Whether masks stand in for all of its words. A line of underscores or stars in real text is not a mask."""
    if any(character.isalnum() for form in sentence.words for character in form):
        return False
    tagged_forms = zip(sentence.words, sentence.upos, strict=True)
    masks = [form for form, tag in tagged_forms if is_mask(form) and tag not in _SYMBOL_TAGS]
    return len(masks) > 1 or masked_word_count(sentence) > 0


MAX_FAULTS = 20
_MAX_MASKED_SHARE = 0.9


@dataclass(frozen=True)
class Invalid:
    """A sentence that was left out. It keeps its position, so that parallel treebanks stay aligned."""

    position: int
    sent_id: str
    reason: str

    def warn(self) -> None:
        log.warning("warning: skipping sentence %s: %s", self.sent_id, self.reason)


def _messages(path: Path, faults: Sequence[Fault]) -> list[str]:
    """The faults' messages, in the file's order. A mistake on every line of a sentence is named once."""
    message_of: dict[str, str] = {}
    for fault in sorted(faults, key=lambda fault: fault.line_number):
        message_of.setdefault(fault.cause, f"{path}:{fault.line_number}: {fault.cause}")
    return list(message_of.values())


def _refusal(messages: list[str]) -> TreelensError:
    if len(messages) == 1:
        return TreelensError(messages[0])
    count = f"{len(messages)} faults"
    if len(messages) > MAX_FAULTS:
        count = f"more than {MAX_FAULTS} faults; the first are"
    return TreelensError("\n  ".join([f"the treebank has {count}:", *messages[:MAX_FAULTS]]))


def lacks_trees(paths: Sequence[Path]) -> bool:
    """Whether there are words, and none has a head. Among sentences with trees, one without is a broken sentence."""
    has_words = False
    for path in paths:
        for block in read_blocks(path):
            heads = stated_heads(block)
            if any(head != "_" for head in heads):
                return False
            has_words = has_words or bool(heads)
    return has_words


class _Reader:
    """Reads one treebank, keeping the counts that run on from file to file."""

    def __init__(self, skip_invalid: bool, notes: Notes, has_trees: bool) -> None:
        self._skip_invalid = skip_invalid
        self._has_trees = has_trees
        self._notes = notes
        self._position = 0
        self._has_usable_sentence = False
        self._fault_messages: list[str] = []

    def read(self, paths: Sequence[Path]) -> Iterator[Sentence | Invalid]:
        for path in paths:
            yield from self._read_file(path)
        if self._fault_messages and not (self._skip_invalid and self._has_usable_sentence):
            raise _refusal(self._fault_messages)

    def _read_file(self, path: Path) -> Iterator[Sentence | Invalid]:
        position_before = self._position
        word_count = mask_count = 0
        # These wait for a usable sentence, so that a file with none gets one refusal and not thousands of warnings.
        left_out: list[Invalid] = []
        for block in read_blocks(path):
            self._position += 1
            parsed = parse(block, path, self._position, self._notes, self._has_trees)
            if not isinstance(parsed, Sentence):
                left_out += self._broken(block.comment("sent_id"), _messages(path, parsed))
                continue
            word_count += len(parsed.words)
            if is_masked(parsed):
                mask_count += len(parsed.words)
                self._notes.masked_sentences += 1
                reason = f"{path}:{min(block.lines)}: the sentence lacks its text: its words are masked"
                left_out.append(Invalid(parsed.position, parsed.sent_id, reason))
                continue
            mask_count += sum(map(is_mask, parsed.words))
            self._note_usable(parsed)
            yield from left_out
            left_out.clear()
            yield parsed
        if self._position == position_before:
            raise TreelensError(f"{path}:1: the file is empty: it has no sentences")
        if mask_count > _MAX_MASKED_SHARE * word_count and (mask_count > 1 or not self._has_usable_sentence):
            raise TreelensError(
                f"{path}:1: {mask_count} of {word_count} word forms are masked, as by '_': this treebank is "
                "distributed without its text; its README says how to merge the words in"
            )
        yield from left_out

    def _broken(self, sent_id: str, messages: list[str]) -> list[Invalid]:
        """Record the current sentence's faults. Return what stands in for it: nothing, if they refuse the treebank."""
        if len(self._fault_messages) <= MAX_FAULTS:
            self._fault_messages += messages
        if self._skip_invalid:
            return [Invalid(self._position, sent_id or str(self._position), "; ".join(messages))]
        if len(self._fault_messages) > MAX_FAULTS:
            raise _refusal(self._fault_messages)
        return []

    def _note_usable(self, sentence: Sentence) -> None:
        self._has_usable_sentence = True
        self._notes.masked_words += masked_word_count(sentence)
        if sentence.has_tree and sentence.heads.count(0) > 1:
            self._notes.sentences_with_several_roots += 1


def read(
    paths: Sequence[Path], skip_invalid: bool = False, notes: Notes | None = None, needs_trees: bool = True
) -> Iterator[Sentence | Invalid]:
    """Yield the sentences of one treebank, which may be split over several files, and fill in `notes`.

    A sentence whose text is masked is yielded as `Invalid`. So is a broken one with `skip_invalid`; without it, the
    faults are raised together at the end, so use nothing until the iterator is exhausted. A treebank with no
    head at all is refused if the caller `needs_trees`.
    """
    has_trees = not lacks_trees(paths)
    if needs_trees and not has_trees:
        raise TreelensError(
            f"{paths[0]}:1: no word has a head, so there are no gold trees. {NEEDS_GOLD_TREES}. "
            "`treelens score` takes this file as it is"
        )
    return _Reader(skip_invalid, notes or Notes(), has_trees).read(paths)


def read_valid(
    paths: Sequence[Path], skip_invalid: bool = False, notes: Notes | None = None, needs_trees: bool = True
) -> Iterator[Sentence]:
    """`read`, with a warning in place of each invalid sentence. The notes are logged, unless `notes` takes them."""
    gathered = notes or Notes()
    for sentence in read(paths, skip_invalid, gathered, needs_trees):
        if isinstance(sentence, Sentence):
            yield sentence
        else:
            sentence.warn()
    if notes is None:
        for line in gathered.lines():
            log.warning("note: %s", line)
