"""From whatever a caller gives as sentences, to `Sentence`s."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from treelens.corpus import raw
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError, log

Sentences = str | Sentence | Iterable[str | Iterable[str] | Sentence]
_KINDS = "a text, a list of words, or one that read_treebank gives"


def _is_list(given: Any) -> bool:
    """A table and a mapping iterate over their keys, which nobody means as text."""
    return isinstance(given, Iterable) and not isinstance(given, bytes | Mapping | pd.DataFrame)


def _refuse_conllu(text: str) -> None:
    if raw.has_conllu_rows(text):
        raise TreelensError("this text is CoNLL-U; save it as a file, and give that to read_treebank")


def _numbered(given: Any) -> list[tuple[int, Any]]:
    if isinstance(given, str):
        if raw.is_file_name(given):
            raise TreelensError(
                f"'{given}' looks like a file's name; give a list of sentences, such as read_treebank makes of a file"
            )
        return raw.numbered_lines(given)
    if isinstance(given, Sentence):
        return [(1, given)]
    if not _is_list(given):
        raise TreelensError(f"expected a list of sentences, each {_KINDS}, not a {type(given).__name__}")
    return list(enumerate(given, 1))


def _sentence(number: int, given: Any, tokenised: bool) -> Sentence:
    if isinstance(given, Sentence):
        return given
    if isinstance(given, str):
        _refuse_conllu(given)
        sentence = raw.raw_sentence(number, given, tokenised)
    else:
        words = list(given) if _is_list(given) else [given]
        if not all(isinstance(word, str) for word in words):
            raise TreelensError(f"sentence {number} is not {_KINDS}")
        sentence = raw.sentence_of_words(number, words)
    if not sentence.words:
        raise TreelensError(f"sentence {number} is empty")
    return sentence


def as_sentences(given: Sentences, tokenised: bool = False) -> list[Sentence]:
    """A lone string has one sentence a line. A text's position is its line, or its place in the list, from 1."""
    numbered = _numbered(given)
    sentences = [_sentence(number, each, tokenised) for number, each in numbered]
    texts = [sentence for sentence, (_, each) in zip(sentences, numbered, strict=True) if isinstance(each, str)]
    if not tokenised:
        raw.warn_if_unspaced(texts)
    if len(texts) > 1 and all(len(sentence.words) == 1 for sentence in sentences):
        log.warning("warning: these are %d sentences of one word each; one sentence's words go in [[...]]", len(texts))
    return sentences
