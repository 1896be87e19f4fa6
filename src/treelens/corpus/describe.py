"""A treebank's statistics."""

from collections import Counter
from collections.abc import Iterable

from treelens.corpus.rows import rows_of
from treelens.corpus.sentence import Sentence


def _has_crossing_arcs(sentence: Sentence) -> bool:
    """A root's arc counts too, and comes from before the first word."""
    spans = [(min(word, head), max(word, head)) for word, head in enumerate(sentence.heads, 1)]
    spans.sort(key=lambda span: (span[0], -span[1]))  # an arc comes before those inside it
    enclosing_ends: list[int] = []
    for start, end in spans:
        while enclosing_ends and enclosing_ends[-1] <= start:
            enclosing_ends.pop()
        if enclosing_ends and enclosing_ends[-1] < end:
            return True
        enclosing_ends.append(end)
    return False


def describe(sentences: Iterable[Sentence]) -> dict[str, int]:
    """Counts under the names that `treelens check` prints."""
    counts: Counter[str] = Counter()
    seen_ids = set()
    for sentence in sentences:
        rows = rows_of(sentence.conllu)
        head_tags = [sentence.upos[head - 1] for head in sentence.heads if head]
        counts["sentences"] += 1
        counts["words"] += len(sentence.words)
        counts["words in the longest sentence"] = max(counts["words in the longest sentence"], len(sentence.words))
        counts["punctuation marks"] += sentence.upos.count("PUNCT")
        counts["dependents of punctuation"] += head_tags.count("PUNCT")
        counts["multiword tokens"] += sum(row.is_range for row in rows)
        counts["empty nodes"] += sum(row.is_empty_node for row in rows)
        counts["non-projective sentences"] += _has_crossing_arcs(sentence)
        counts["repeated sentence ids"] += sentence.sent_id in seen_ids
        seen_ids.add(sentence.sent_id)
    return dict(counts)
