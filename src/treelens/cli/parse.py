"""Trees for plain text, with no gold tree to compare them with."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from treelens.api.records import Scores
from treelens.api.scoring import scorer
from treelens.api.trees import decode
from treelens.cli.common import DRAWINGS, check_suffix, write_drawing, write_text
from treelens.core.readings import PREDICTED_ROOT, Channel, channel_index
from treelens.corpus.raw import raw_sentence
from treelens.corpus.sentence import Sentence
from treelens.corpus.text import read_lines
from treelens.corpus.writer import to_conllu
from treelens.decoding.decoders import DECODERS, DIRECTED_COUNTERPARTS
from treelens.decoding.trees import rooted_at_centre
from treelens.errors import TreelensError, choose, log
from treelens.plan.method import METHODS, Method, PlainText
from treelens.plan.request import ScoreOptions
from treelens.report.drawing.diagram import Diagram, arcs_of, as_text
from treelens.scoring.run import over_the_limit
from treelens.store.parquet import chunks

NOTE = "The edges are undirected. The root is the word nearest to all the others, and need not be the sentence's head."
DIRECTED_NOTE = "The heads and the root are predicted. The relations are not."
_UNSPACED = ("CJK UNIFIED", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_SENTENCES_AT_ONCE = 200


@dataclass(frozen=True)
class ParseRequest:
    """The options of `treelens parse` that say what to parse with."""

    method: str | None
    head: Channel | None
    decoder: str | None
    directed: bool
    model: str
    options: ScoreOptions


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


def _method(request: ParseRequest) -> tuple[Method, PlainText]:
    usable = {method.name: (method, method.plain_text) for method in METHODS if method.plain_text}
    has_head = request.head is not None
    default = next(name for name, (_, use) in usable.items() if use.is_default and use.needs_head == has_head)
    method, use = usable[choose("method", request.method or default, usable)]
    if use.needs_head != has_head:
        takers = " or ".join(name for name, (_, other) in usable.items() if other.needs_head)
        raise TreelensError(f"--head, such as 6-9, goes with --method {takers}, and only with that")
    if request.directed and method.usual_root != PREDICTED_ROOT:
        takers = " or ".join(name for name, (other, _) in usable.items() if other.usual_root == PREDICTED_ROOT)
        raise TreelensError(f"--directed needs a method that predicts heads and a root: {takers}")
    if request.decoder and DECODERS[request.decoder].directed and not request.directed:
        raise TreelensError(f"decoder '{request.decoder}' is directed, so it goes with --directed")
    return method, use


def _refuse_skipped(scores: Scores) -> None:
    for position, reason in scores.skipped.items():
        raise TreelensError(f"line {position} cannot be parsed: {reason}; split it")


def _rooted_trees(scores: Scores, use: PlainText, request: ParseRequest) -> list[list[int]]:
    _refuse_skipped(scores)
    index = channel_index(request.head, scores.channels) if request.head else 0
    one_channel = replace(scores, matrices=[matrices[[index]] for matrices in scores.matrices])
    decoder = request.decoder or use.decoder
    if request.directed:
        decoder = DIRECTED_COUNTERPARTS.get(decoder or "mst", decoder)
    trees = decode(one_channel, protocol=use.protocol, decoder=decoder, max_words=request.options.max_words)
    _refuse_skipped(trees.scores)
    if request.directed:
        return [heads[0].tolist() for heads in trees.heads]
    return [
        rooted_at_centre(heads[0].tolist(), [word for word, tag in enumerate(sentence.upos) if tag == "PUNCT"])
        for sentence, heads in zip(scores.sentences, trees.heads, strict=True)
    ]


def _check_before_loading(text: str, sentences: list[Sentence], limit: int | None, outs: Sequence[Path]) -> None:
    for out in outs:
        check_suffix(out, [".conllu", *DRAWINGS])
        if out.exists() and os.path.isfile(text) and out.samefile(text):
            raise TreelensError(f"--out {out} would replace the input")
    for sentence in sentences:
        if limit and len(sentence.words) > limit:
            reason = over_the_limit(len(sentence.words), limit)
            raise TreelensError(f"line {sentence.position} cannot be parsed: {reason}; split it")


def parse(text: str, tokenised: bool, request: ParseRequest, outs: Sequence[Path]) -> None:
    method, use = _method(request)
    sentences = _sentences(text, tokenised)
    _check_before_loading(text, sentences, request.options.max_words or method.max_words, outs)
    may_overlap = "allow_overlap" in method.options  # nothing is evaluated, so it may well have seen a sentence
    options: dict[str, Any] = dict(request.options) | {"allow_overlap": may_overlap}
    run = scorer(method.name, request.model, **options)
    # Every head's matrices are large, so they are held a few sentences at a time. One cost is given for the others.
    batches = chunks(sentences, _SENTENCES_AT_ONCE if use.needs_head else len(sentences))
    trees = [heads for batch in batches for heads in _rooted_trees(run(batch), use, request)]
    note = DIRECTED_NOTE if request.directed else NOTE
    diagrams = [
        Diagram(sentence.words, arcs_of(heads, request.directed))
        for sentence, heads in zip(sentences, trees, strict=True)
    ]
    for out in outs:
        if out.suffix in DRAWINGS:
            write_drawing(out, diagrams)
        else:
            write_text(out, "".join(to_conllu(*pair, note=note) for pair in zip(sentences, trees, strict=True)))
    for diagram, heads in zip(diagrams, trees, strict=True):
        print(as_text(diagram, heads.index(0) if 0 in heads else 0), end="\n\n")
    print(note)
