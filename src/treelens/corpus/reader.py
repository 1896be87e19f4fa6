"""Streams sentences from CoNLL-U, CoNLL-U Plus and CoNLL-X files, and gathers their faults."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from treelens.corpus.parsing import COLUMNS, Block, parse
from treelens.corpus.sentence import Sentence
from treelens.corpus.text import read_lines
from treelens.errors import TreelensError, log

MAX_SENTENCE_LINES = 5_000
MAX_FAULTS = 20


@dataclass(frozen=True)
class Invalid:
    """A sentence that was left out. It keeps its position, so that parallel treebanks stay aligned."""

    position: int
    sent_id: str
    reason: str

    def warn(self) -> None:
        log.warning("warning: skipping sentence %s: %s", self.sent_id, self.reason)


def _blocks(path: Path) -> Iterator[Block]:
    block = Block(COLUMNS)
    has_rows = False
    for number, line in read_lines(path):
        line = line.rstrip("\t ")
        if line.startswith("# global.columns"):
            block.columns = tuple(line.partition("=")[2].split())
            if lacking := [name for name in ("ID", "FORM", "HEAD") if name not in block.columns]:
                raise TreelensError(f"{path}:{number}: global.columns lacks {', '.join(lacking)}")
        elif line.strip():
            block.lines.append((number, line))
            has_rows = has_rows or not line.startswith("#")
            if len(block.lines) > MAX_SENTENCE_LINES:
                raise TreelensError(
                    f"{path}:{number}: the sentence is longer than the limit of {MAX_SENTENCE_LINES:,} lines; "
                    "are the blank lines between sentences missing?"
                )
        elif has_rows:  # comments that stand alone belong to the next sentence
            yield block
            block, has_rows = Block(block.columns), False
    if has_rows or block.comment("sent_id") or block.comment("text"):
        block.closed = False
        yield block


def _refusal(faults: list[str]) -> TreelensError:
    if len(faults) == 1:
        return TreelensError(faults[0])
    count = f"more than {MAX_FAULTS} faults; the first are" if len(faults) > MAX_FAULTS else f"{len(faults)} faults"
    return TreelensError("\n  ".join([f"the treebank has {count}:", *faults[:MAX_FAULTS]]))


def read(paths: Sequence[Path], skip_invalid: bool = False) -> Iterator[Sentence | Invalid]:
    """Yield the sentences of one treebank, which may be split over several files.

    Faults are raised together at the end, so use nothing until the iterator is exhausted.
    """
    faults: list[str] = []
    position = valid = 0
    for path in paths:
        before, words, blanks = position, 0, 0
        for block in _blocks(path):
            position += 1
            parsed = parse(block, position)
            if isinstance(parsed, Sentence):
                valid += 1
                words += len(parsed.words)
                blanks += parsed.words.count("_")
                yield parsed
                continue
            # The same mistake on every line of a sentence is one fault.
            first_line_of = {cause: number for number, cause in reversed(parsed)}
            found = [f"{path}:{n}: {cause}" for cause, n in sorted(first_line_of.items(), key=lambda item: item[1])]
            if len(faults) <= MAX_FAULTS:
                faults += found
            if skip_invalid:
                yield Invalid(position, block.comment("sent_id") or str(position), "; ".join(found))
            elif len(faults) > MAX_FAULTS:
                raise _refusal(faults)
        if position == before:
            raise TreelensError(f"{path}:1: the file is empty: it has no sentences")
        if blanks > max(1, 0.9 * words):
            raise TreelensError(
                f"{path}:1: {blanks} of {words} word forms are '_': this treebank is distributed without its text; "
                "its README says how to merge the words in"
            )
    if faults and not (skip_invalid and valid):
        raise _refusal(faults)


def read_valid(paths: Sequence[Path], skip_invalid: bool = False) -> Iterator[Sentence]:
    """`read`, with a warning in place of each invalid sentence."""
    for sentence in read(paths, skip_invalid):
        if isinstance(sentence, Sentence):
            yield sentence
        else:
            sentence.warn()
