"""A treebank's statistics."""

from collections import Counter
from collections.abc import Iterable

from treelens.corpus.sentence import Sentence


def _crosses(sentence: Sentence) -> bool:
    """Whether two arcs cross, the root's included."""
    open_ends: list[int] = []
    for start, negative_end in sorted((min(arc), -max(arc)) for arc in enumerate(sentence.heads, 1)):
        while open_ends and open_ends[-1] <= start:
            open_ends.pop()
        if open_ends and open_ends[-1] < -negative_end:
            return True
        open_ends.append(-negative_end)
    return False


def describe(sentences: Iterable[Sentence]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    ids = set()
    for sentence in sentences:
        row_ids = [line.partition("\t")[0] for line in sentence.conllu.split("\n") if not line.startswith("#")]
        counts["sentences"] += 1
        counts["words"] += len(sentence.words)
        counts["words in the longest sentence"] = max(counts["words in the longest sentence"], len(sentence.words))
        counts["punctuation marks"] += sentence.upos.count("PUNCT")
        counts["dependents of punctuation"] += sum(
            sentence.upos[head - 1] == "PUNCT" for head in sentence.heads if head
        )
        counts["multiword tokens"] += sum("-" in row_id for row_id in row_ids)
        counts["empty nodes"] += sum("." in row_id for row_id in row_ids)
        counts["non-projective sentences"] += _crosses(sentence)
        counts["repeated sentence ids"] += sentence.sent_id in ids
        ids.add(sentence.sent_id)
    return dict(counts)
