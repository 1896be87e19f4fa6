"""Decodes one sentence under a protocol."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from treelens.core.readings import GOLD_ROOT, PREDICTED_ROOT, Decoding
from treelens.corpus.sentence import Sentence
from treelens.decoding.trees import Roots, decode
from treelens.errors import TreelensError
from treelens.evaluation.gold import gold_heads, kept_words
from treelens.store.scores import Labelling, Scored
from treelens.store.trees import SentenceTrees


def _given_roots(sentence: Sentence, kept: NDArray[np.intp], decoding: Decoding, labelling: Labelling | None) -> Roots:
    """Counted among the kept words."""
    if decoding.root == GOLD_ROOT:
        return int(gold_heads(sentence, kept).tolist().index(0))
    if decoding.root == PREDICTED_ROOT and labelling:
        likeliest: NDArray[np.intp] = labelling.root_scores[:, kept].argmax(1)
        return likeliest
    return None


def decode_sentence(
    sentence: Sentence,
    matrices: NDArray[np.floating],
    decoding: Decoding,
    causal: bool = False,
    labelling: Labelling | None = None,
) -> NDArray[np.int16]:
    """From (channels, n, n) matrices to (channels, n) heads, with -1 for the words that the protocol leaves out."""
    size = len(sentence.words)
    if matrices.shape[1:] != (size, size):
        raise TreelensError(f"sentence {sentence.sent_id} has {size} words, but matrices of shape {matrices.shape}")
    kept = kept_words(sentence, decoding.protocol)
    heads = np.full(matrices.shape[:2], -1, np.int16)
    if not len(kept):
        return heads
    roots = _given_roots(sentence, kept, decoding, labelling)
    if len(kept) == size:
        return decode(matrices, decoding, causal, roots)
    word_ids = np.concatenate([[0], kept + 1])
    heads[:, kept] = word_ids[decode(matrices[:, kept[:, None], kept], decoding, causal, roots)]
    return heads


def relations_of(heads: NDArray[np.int16], labelling: Labelling, decoding: Decoding) -> NDArray[np.str_]:
    """A relation for each of the (channels, n) heads. A word has one only in a directed tree."""
    relations = np.where(heads == 0, "root", labelling.relations)
    return np.where((heads >= 0) & decoding.directed, relations, "_")


def decode_every_way(sentence: Sentence, scored: Scored, decodings: Sequence[Decoding], causal: bool) -> SentenceTrees:
    """Every channel under the first decoding, then every channel under the next."""
    assert scored.matrices is not None
    labelling, relations = scored.labelling, None
    heads = [decode_sentence(sentence, scored.matrices, decoding, causal, labelling) for decoding in decodings]
    if labelling:
        pairs = zip(heads, decodings, strict=True)
        relations = np.concatenate([relations_of(trees, labelling, decoding) for trees, decoding in pairs])
    return SentenceTrees(scored.position, scored.sent_id, np.concatenate(heads), relations)


def too_long_to_decode(sentence: Sentence, max_words: int | None) -> str | None:
    """Why the sentence is over the decoder's limit, if it is."""
    size = len(sentence.words)
    if max_words and size > max_words:
        return f"{size} words, over the decoder's limit of {max_words}, which `limits` or --max-words raises"
    return None
