"""Trees for plain text, with no gold tree to compare them with."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from treelens import api
from treelens.commands.common import DRAWINGS, check_suffix, parse_head, write_drawing, write_text
from treelens.corpus.raw import raw_sentence
from treelens.corpus.sentence import Sentence
from treelens.corpus.text import read_lines
from treelens.corpus.writer import to_conllu
from treelens.decoding.rooting import rooted_at_centre
from treelens.drawing.diagram import Diagram, arcs_of
from treelens.drawing.terminal import as_text
from treelens.errors import TreelensError, choose, log
from treelens.store.parquet import chunks
from treelens.store.scores import Channel, channel_index

NOTE = "The edges are undirected. The root is the word nearest to all the others, and need not be the sentence's head."
_UNSPACED = ("CJK UNIFIED", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


def _sentences(text: str, tokenised: bool) -> list[Sentence]:
    if os.path.isfile(text):
        lines = [(number, line) for number, line in read_lines(Path(text)) if line.strip()]
        if any(re.fullmatch(r"\d+(\t[^\t]+){9}", line) for _, line in lines):
            raise TreelensError(f"{text} is a treebank, not one sentence a line; give it to `treelens score`")
    elif re.fullmatch(r"\S*(/\S+|\.(txt|gz|conllu))", text):
        raise TreelensError(f"{text}: no such file")
    else:
        lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not lines:
        raise TreelensError("there is no sentence to parse")
    sentences = [raw_sentence(number, line, tokenised) for number, line in lines]
    long_words = (word for sentence in sentences for word in sentence.words if len(word) > 8)
    if not tokenised and any(unicodedata.name(word[0], "").startswith(_UNSPACED) for word in long_words):
        log.warning("warning: this script does not mark words by spaces; put spaces in, or phrases count as words")
    return sentences


def _trees(scores: api.Scores, head: Channel | None, decoder: str | None) -> list[list[int]]:
    if scores.skipped:
        position, reason = next(iter(scores.skipped.items()))
        raise TreelensError(f"line {position} cannot be parsed: {reason}; split it")
    index = channel_index(head, scores.channels) if head else 0
    one = replace(scores, matrices=[matrices[[index]] for matrices in scores.matrices])
    if scores.system["method"] == "ensemble":  # it was weighted with punctuation, and is best decoded so
        trees = api.decode(one, protocol="ravishankar2021", decoder=decoder or "projective")
    else:
        trees = api.decode(one, decoder=decoder)
    return [
        rooted_at_centre(heads[0].tolist(), [word for word, tag in enumerate(sentence.upos) if tag == "PUNCT"])
        for sentence, heads in zip(scores.sentences, trees.heads, strict=True)
    ]


def parse(
    text: str,
    outs: Sequence[Path],
    *,
    tokenised: bool,
    method: str | None,
    head: str | None,
    decoder: str | None,
    **scoring: Any,
) -> None:
    """`scoring` goes to `api.scorer`."""
    method = choose("method", method or ("attention" if head else "ensemble"), ("ensemble", "attention", "cpmi"))
    if bool(head) != (method == "attention"):
        raise TreelensError("--head, such as 6-9, goes with --method attention, and only with that")
    for out in outs:
        check_suffix(out, [".conllu", *DRAWINGS])
        if out.exists() and os.path.isfile(text) and out.samefile(text):
            raise TreelensError(f"--out {out} would replace the input")
    channel, sentences = parse_head(head), _sentences(text, tokenised)
    # Nothing is evaluated here, so the ensemble may well have seen a sentence.
    run = api.scorer(method, allow_overlap=method == "ensemble", **scoring)
    trees = [heads for chunk in chunks(sentences, 200) for heads in _trees(run(chunk), channel, decoder)]
    diagrams = [Diagram(sentence.words, arcs_of(heads)) for sentence, heads in zip(sentences, trees, strict=True)]
    for out in outs:
        if out.suffix in DRAWINGS:
            write_drawing(out, diagrams)
        else:
            blocks = (
                to_conllu(*pair).replace("\n", f"\n# note = {NOTE}\n", 1) for pair in zip(sentences, trees, strict=True)
            )
            write_text(out, "".join(blocks))
    for diagram, heads in zip(diagrams, trees, strict=True):
        print(as_text(diagram, heads.index(0) if 0 in heads else 0), end="\n\n")
    print(NOTE)
