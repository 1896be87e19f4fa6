"""Prints and writes the trees that `treelens.parse` gives for a sentence, or for a file of them."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from treelens.api.parsing import parse
from treelens.corpus.raw import has_conllu_rows, is_file_name
from treelens.corpus.text import read_lines
from treelens.errors import TreelensError
from treelens.report.drawing.decoded import SUFFIXES
from treelens.report.drawing.files import check_suffix


def _file_content(path: Path, outs: Sequence[Path]) -> str:
    for out in outs:
        if out.exists() and out.samefile(path):
            raise TreelensError(f"--out {out} would replace the input")
    content = "".join(f"{line}\n" for _, line in read_lines(path))
    if has_conllu_rows(content):
        raise TreelensError(f"{path} is a treebank, not one sentence a line; give it to `treelens score`")
    return content


def parse_text(text: str, tokenised: bool, outs: Sequence[Path], options: Mapping[str, Any]) -> str:
    """`options` are the other arguments of `treelens.parse`. Returns what the command prints."""
    for out in outs:
        check_suffix(out, SUFFIXES)
    if os.path.isfile(text):
        text = _file_content(Path(text), outs)
    elif is_file_name(text):
        raise TreelensError(f"{text}: no such file")
    trees = parse(text, tokenised=tokenised, **options)
    for out in outs:
        trees.save(out)
    return trees.to_text()
