"""Short checksums by which a sentence that was trained on is known again, in any file."""

import hashlib
import re

from treelens.corpus.sentence import Sentence

# A PUD sentence keeps this id in every language: as its `sent_id`, or in Polish in another comment.
_PUD_ID = re.compile(r"^#[^=\n]*= *([nw]\d{8})\b", re.MULTILINE)


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def text_mark(sentence: Sentence) -> str:
    """The same however the sentence is split into words."""
    return _checksum("".join("".join(sentence.words).split()))


def parallel_marks(sentence: Sentence) -> set[str]:
    """Those that it shares with its translations."""
    return set(_PUD_ID.findall(sentence.conllu))


def marks(sentence: Sentence) -> set[str]:
    return {text_mark(sentence), *parallel_marks(sentence)}
