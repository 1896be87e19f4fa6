"""From one sentence's lines to a `Sentence`, or to the faults that prevent it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from treelens.corpus import penn
from treelens.corpus.sentence import Sentence

COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC = range(10)

_NUMBER = re.compile(r"[0-9]{1,9}")
_NOT_A_WORD = re.compile(r"[0-9]{1,9}[-.][0-9]{1,9}")
_QUOTED_CELL = re.compile(r'"([^"]*""[^"]*)+"')

Faults = list[tuple[int, str]]


@dataclass
class Block:
    """The numbered lines of one sentence. `closed` is false if the file ended before a blank line."""

    columns: Sequence[str]
    lines: list[tuple[int, str]] = field(default_factory=list)
    closed: bool = True

    def comment(self, key: str) -> str:
        """The value of `# key = value`, or nothing."""
        for _, line in self.lines:
            if line.startswith("#") and (match := re.match(rf"#\s*{key}(?:\s*=|\s+(?![^=]*=))(.*)", line)):
                return match[1].strip()
        return ""


def _cells(line: str, columns: Sequence[str], text: str) -> list[str] | str:
    """A row's ten cells in CoNLL-U order, or what is wrong with the row."""
    cells = line.split("\t")
    if line.startswith('"') or any(_QUOTED_CELL.fullmatch(cell) and cell not in text for cell in cells[:2]):
        return "a spreadsheet has put quotes around a cell; export the file again without quoting"
    if len(cells) == 1 and len(line.split()) >= len(columns) - 2:
        return "columns are separated by spaces, which is ambiguous because forms may hold spaces; use tabs"
    short_conllx = columns == COLUMNS and len(cells) == 8
    if len(cells) != len(columns) and not short_conllx:
        return f"expected {len(columns)} tab-separated columns, found {len(cells)}"
    named = dict(zip(columns, cells, strict=False))
    if not named["FORM"]:
        return "the word form is empty"
    # A form may be nothing but a space character.
    return [named.get(name, "").strip(" ") or (named[name] if name == "FORM" else "_") for name in COLUMNS]


def _tree_faults(words: list[tuple[int, list[str]]]) -> Iterator[tuple[int, str]]:
    size = len(words)
    for expected, (number, row) in enumerate(words, 1):
        if int(row[ID]) != expected:
            hint = "; a blank line may be missing before it" if row[ID] == "1" else ""
            yield number, f"gap in the word ids: expected {expected}, found {row[ID]}{hint}"
            return
    if unannotated := [number for number, row in words if row[HEAD] == "_"]:
        yield unannotated[0], f"the head is unannotated ('_') for {len(unannotated)} of {size} words"
        return
    if wild := [(n, row[HEAD]) for n, row in words if not _NUMBER.fullmatch(row[HEAD]) or int(row[HEAD]) > size]:
        yield from ((number, f"head '{head}' is out of range 0 to {size}") for number, head in wild)
        return
    heads = [0] + [int(row[HEAD]) for _, row in words]
    roots = [word for word in range(1, size + 1) if heads[word] == 0]
    if not roots:
        yield words[0][0], "no root: no word has head 0"
    elif len(roots) > 1:
        yield words[roots[1] - 1][0], f"several roots: words {', '.join(map(str, roots))} have head 0"
    reached_from = [-1] + [0] * size
    for start in range(1, size + 1):
        word = start
        while not reached_from[word]:
            reached_from[word] = start
            word = heads[word]
        if reached_from[word] == start:
            yield words[word - 1][0], f"cycle: word {word} is its own ancestor"


def surface_tokens(rows: list[list[str]]) -> Iterator[list[str]]:
    """The rows that spell the text: ranges, and the words outside them."""
    covered = 0
    for row in rows:
        if "-" in row[ID]:
            covered = int(row[ID].partition("-")[2])
            yield row
        elif "." not in row[ID] and int(row[ID]) > covered:
            yield row


def _stops_short(rows: list[list[str]], text: str) -> bool:
    spelled, whole = "".join("".join(row[FORM].split()) for row in surface_tokens(rows)), "".join(text.split())
    return whole.startswith(spelled) and whole != spelled


def parse(block: Block, position: int) -> Sentence | Faults:
    """The sentence, or its faults as (line number, cause)."""
    text = block.comment("text")
    faults: Faults = []
    comments, rows, words = [], [], []
    for number, line in block.lines:
        if line.startswith("#"):
            comments.append(line)
        elif isinstance(row := _cells(line, block.columns, text), str):
            faults.append((number, row))
        elif _NUMBER.fullmatch(row[ID]):
            rows.append(row)
            words.append((number, row))
        elif _NOT_A_WORD.fullmatch(row[ID]):
            rows.append(row)
        else:
            faults.append((number, f"'{row[ID][:20]}' is not a word id, a range or an empty node"))
    last = block.lines[-1][0]
    if not faults:
        faults = list(_tree_faults(words)) if words else [(last, "the sentence has no words")]
    if not block.closed and (_stops_short(rows, text) or any(n == last or "out of range" in c for n, c in faults)):
        faults.append((last, "the file ends inside this sentence, and may be cut off"))
    if faults:
        return faults

    cells = [row for _, row in words]
    if any(row[UPOS] not in penn.UNIVERSAL_TAGS for row in cells):
        for row in cells:
            tag = penn.universal_tag(row[UPOS], row[XPOS], row[DEPREL])
            row[XPOS] = row[UPOS] if row[XPOS] == "_" and tag != row[UPOS] else row[XPOS]
            row[FORM], row[UPOS] = penn.unescape(row[FORM]), tag
    return Sentence(
        position=position,
        sent_id=block.comment("sent_id") or str(position),
        words=[row[FORM] for row in cells],
        upos=[row[UPOS] for row in cells],
        xpos=[row[XPOS] for row in cells],
        heads=[int(row[HEAD]) for row in cells],
        relations=[row[DEPREL] for row in cells],
        conllu="\n".join(comments + ["\t".join(row) for row in rows]),
    )
