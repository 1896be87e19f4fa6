"""From one sentence's lines to a `Sentence`, or to the faults that prevent it."""

from collections.abc import Sequence
from pathlib import Path

from treelens.corpus import penn
from treelens.corpus.blocks import Block
from treelens.corpus.columns import BadRow, column_names, parse_row
from treelens.corpus.faults import Fault, tree_faults
from treelens.corpus.notes import Notes
from treelens.corpus.punctuation import UNIVERSAL_TAGS, punctuation_evidence
from treelens.corpus.rows import Row, faulty_ranges, is_comment, spelled_text, without_spaces
from treelens.corpus.sentence import Sentence


def _parse_rows(block: Block) -> tuple[dict[int, Row], list[Fault]]:
    """The rows by their line numbers, and the faults of the lines that are not rows."""
    columns, text = column_names(block), block.comment("text")
    rows, faults = {}, []
    for place, (line_number, line) in enumerate(block.rows().items(), 1):
        try:
            rows[line_number] = parse_row(line, columns, text, place)
        except BadRow as error:
            faults.append(Fault(line_number, str(error)))
    return rows, faults


def _seems_cut_off(block: Block, rows: Sequence[Row], faults: Sequence[Fault]) -> bool:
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


def _unescaped(word: Row, notes: Notes) -> Row:
    form = penn.unescape(word.form)
    if form == word.form:
        return word
    notes.unescaped_words += 1
    return word._replace(form=form)


def _normalised(words: Sequence[Row], text: str, notes: Notes) -> list[Row]:
    """The words as UD would have them: without Penn Treebank escapes, and with punctuation tagged `PUNCT`."""
    if all(word.upos in UNIVERSAL_TAGS for word in words):
        return [_unescaped(word, notes) if penn.is_escaped(word, text) else word for word in words]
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


def parse(block: Block, path: Path, position: int, notes: Notes) -> Sentence | list[Fault]:
    """The sentence in a block of the file at `path`, or its faults. Whatever is mended on the way goes in `notes`."""
    rows, faults = _parse_rows(block)
    word_rows = {line_number: row for line_number, row in rows.items() if row.is_word}
    last_line_number = max(block.lines)
    if not faults:
        faults = tree_faults(word_rows) if word_rows else [Fault(last_line_number, "the sentence has no words")]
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
    return Sentence(
        position=position,
        sent_id=block.comment("sent_id") or str(position),
        words=[word.form for word in words],
        upos=[word.upos for word in words],
        xpos=[word.xpos for word in words],
        heads=[int(word.head) for word in words],
        relations=[word.deprel for word in words],
        conllu="\n".join(comments + [row.line for row in rows.values()]),
    )
