"""A sentence: its CoNLL-U rows, its gold tree, the names that its relations are counted under, and its spaces."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from treelens.errors import TreelensError

MALT_TAB_LINE = re.compile(r"[^\t]+\t[^\t]+\t *[0-9]+ *(\t[^\t]+)?")
"""A word, its tag, its head and perhaps its relation."""


def is_comment(line: str) -> bool:
    """A line of Malt-TAB begins with its word, which may be `#`."""
    return line.startswith("#") and not MALT_TAB_LINE.fullmatch(line)


class ConlluRow(NamedTuple):
    """One line's ten cells. Its `id` is like `3` for a word, `3-4` for a range and `3.1` for an empty node."""

    id: str
    form: str
    lemma: str = "_"
    upos: str = "_"
    xpos: str = "_"
    feats: str = "_"
    head: str = "_"
    deprel: str = "_"
    deps: str = "_"
    misc: str = "_"

    @property
    def is_word(self) -> bool:
        return self.id.isdigit()

    @property
    def is_range(self) -> bool:
        return "-" in self.id

    @property
    def is_empty_node(self) -> bool:
        return "." in self.id

    @property
    def span(self) -> tuple[int, int]:
        """The first and the last word of a range."""
        first, _, last = self.id.partition("-")
        return int(first), int(last)

    @property
    def line(self) -> str:
        return "\t".join(self)


def rows_of(conllu: str) -> list[ConlluRow]:
    """The rows of a `Sentence.conllu`."""
    return [ConlluRow(*line.split("\t")) for line in conllu.split("\n") if line and not line.startswith("#")]


def comment_value(lines: Iterable[str], key: str) -> str:
    """The value of the first `# key = value`, or of the older `# key value`. Empty if there is none."""
    for line in lines:
        if line.startswith("#") and (match := re.match(rf"#\s*{key}(?:\s*=|\s+(?![^=]*=))(.*)", line)):
            return match[1].strip()
    return ""


def faulty_ranges(rows: Sequence[ConlluRow]) -> dict[int, str]:
    """Map the index of each range that CoNLL-U forbids to the cause. Of two that overlap, the later is at fault."""
    word_count = sum(row.is_word for row in rows)
    causes = {}
    words_before = 0
    previous_range = ConlluRow("0-0", "_")
    for index, row in enumerate(rows):
        if row.is_word:
            words_before += 1
        elif row.is_range:
            first, last = row.span
            if not 1 <= first < last <= word_count:
                causes[index] = f"range {row.id} does not span two or more of the words 1 to {word_count}"
            elif first != words_before + 1:
                causes[index] = f"range {row.id} does not stand just before word {first}"
            elif first <= previous_range.span[1]:
                causes[index] = f"range {row.id} overlaps range {previous_range.id}"
            else:
                previous_range = row
    return causes


def surface_tokens(rows: Iterable[ConlluRow]) -> Iterator[ConlluRow]:
    """The ranges, and the words outside them."""
    last_covered_word = 0
    for row in rows:
        if row.is_range:
            last_covered_word = row.span[1]
            yield row
        elif row.is_word and int(row.id) > last_covered_word:
            yield row


def spelled_text(rows: Iterable[ConlluRow]) -> str:
    """The sentence's text as its rows spell it."""
    tokens = (row.form if "SpaceAfter=No" in row.misc else f"{row.form} " for row in surface_tokens(rows))
    return "".join(tokens).strip()


def without_spaces(text: str) -> str:
    return "".join(text.split())


# Labels that Surface-Syntactic UD has and UD lacks.
_SUD_RELATIONS = frozenset(["subj", "comp", "mod", "udep", "unk"])
_SUD_SUBTYPED_RELATIONS = frozenset(["conj:appos", "conj:coord", "conj:dicto"])


NEEDS_GOLD_TREES = "Evaluation, training, and scores or roots that follow the gold tree need a treebank with heads"


@dataclass(frozen=True)
class NoTree(Sequence[Any]):
    """The `heads` and `relations` of a sentence that nobody annotated.

    Reading it is an error. Were it empty, a loop over it would count nothing, and give a figure all the same.
    """

    sent_id: str

    def _refuse(self) -> NoReturn:
        raise TreelensError(f"sentence {self.sent_id} has no gold tree. {NEEDS_GOLD_TREES}")

    def __getitem__(self, index: Any) -> NoReturn:
        self._refuse()

    def __len__(self) -> NoReturn:
        self._refuse()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        self._refuse()  # numpy would pass over the error of `__len__`, and take this for a scalar


@dataclass(frozen=True, slots=True)
class Sentence:
    """One sentence of a treebank, or of plain text. Each sequence has one item for each word.

    Attributes:
        position: Its place in the treebank, from 1. This identifies it, since ids can repeat.
        sent_id: The id in its comments, or else its position.
        words: The word forms, in Unicode NFC. Multiword tokens and empty nodes are not words.
        upos: The universal tags. In a treebank with other tags, `PUNCT` for punctuation and `_` for the rest.
        xpos: The treebank's own tags, or `_`.
        heads: Each word's head, counting words from 1, with 0 for a root. A sentence may have several roots.
        relations: Each word's relation to its head, as the file spells it. To read either is an error unless it
            `has_tree`.
        conllu: The whole sentence as CoNLL-U, with its comments, multiword tokens and empty nodes.

    Example:
        >>> sentence = Sentence(
        ...     position=1,
        ...     sent_id="a",
        ...     words=["Boats", "float"],
        ...     upos=["NOUN", "VERB"],
        ...     xpos=["NNS", "VBP"],
        ...     heads=[2, 0],
        ...     relations=["nsubj", "root"],
        ...     conllu="",
        ... )
        >>> sentence.words[sentence.heads[0] - 1]  # the head of "Boats"
        'float'
    """

    position: int
    sent_id: str
    words: Sequence[str]
    upos: Sequence[str]
    xpos: Sequence[str]
    heads: Sequence[int]
    relations: Sequence[str]
    conllu: str

    @property
    def has_tree(self) -> bool:
        """Whether it has gold `heads` and `relations`. Plain text has none, and nor has CoNLL-U without heads."""
        return not isinstance(self.heads, NoTree)


def _is_sud(relation: str) -> bool:
    return "@" in relation or relation in _SUD_SUBTYPED_RELATIONS or relation.partition(":")[0] in _SUD_RELATIONS


def universal(relation: str) -> str:
    """Drop a UD relation's subtype (`nsubj:pass` is `nsubj`), or a SUD relation's feature (`comp:obj@x` is `comp:obj`).

    Given a whole sentence, prefer `counted_relations`: a label such as `compound:prt` does not show its scheme.
    """
    return relation.partition("@" if _is_sud(relation) else ":")[0]


def counted_relations(sentence: Sentence, keep_subtypes: bool = False) -> list[str]:
    """Each word's relation as tables count it: without its subtype in UD, and without only its `@feature` in SUD."""
    separator = "@" if keep_subtypes or any(map(_is_sud, set(sentence.relations))) else ":"
    return [relation.partition(separator)[0] for relation in sentence.relations]


def _as_in_the_text(tokens: Sequence[ConlluRow], text: str) -> list[bool] | None:
    """Whether a space follows each token, or None if the tokens do not spell the text."""
    spaces, rest = [], text
    for token in tokens:
        if not rest.startswith(token.form):
            return None
        after = rest.removeprefix(token.form)
        rest = after.lstrip()
        spaces.append(rest != after or not after)
    return None if rest else spaces


def _after_tokens(tokens: Sequence[ConlluRow], text: str) -> list[bool]:
    by_marks = ["SpaceAfter=No" not in token.misc.split("|") for token in tokens]
    has_marks = not all(by_marks)
    return by_marks if has_marks else _as_in_the_text(tokens, text) or by_marks


def spaces_after(sentence: Sentence) -> list[bool]:
    """For each word, whether a space follows: by `SpaceAfter=No`, or without such marks by `# text`, or else always.

    The words of a multiword token are joined if they spell it (do, n't), and else spaced (de, le).
    """
    rows = rows_of(sentence.conllu)
    if [row.form for row in rows if row.is_word] != list(sentence.words):  # a sentence that was made in Python
        return [True] * len(sentence.words)
    faulty = faulty_ranges(rows)
    tokens = list(surface_tokens(row for index, row in enumerate(rows) if index not in faulty))
    text = comment_value(sentence.conllu.split("\n"), "text")
    spaces = []
    for token, space_follows in zip(tokens, _after_tokens(tokens, text), strict=True):
        if token.is_range:
            first, last = token.span
            is_spelled = "".join(sentence.words[first - 1 : last]) == token.form
            spaces += [not is_spelled] * (last - first)
        spaces.append(space_follows)
    return spaces
