"""Decodes one sentence under a protocol."""

import numpy as np
from numpy.typing import NDArray

from treelens.core.decoding import GOLD_ROOT, Decoding
from treelens.corpus.sentence import Sentence
from treelens.decoding.trees import decode
from treelens.errors import TreelensError
from treelens.evaluation.protocols import gold_heads, kept_words


def decode_sentence(
    sentence: Sentence, matrices: NDArray[np.floating], decoding: Decoding, causal: bool = False
) -> NDArray[np.int16]:
    """From (channels, n, n) matrices to (channels, n) heads, with -1 for the words that the protocol leaves out."""
    size = len(sentence.words)
    if matrices.shape[1:] != (size, size):
        raise TreelensError(f"sentence {sentence.sent_id} has {size} words, but matrices of shape {matrices.shape}")
    kept = kept_words(sentence, decoding.protocol)
    needs_root = decoding.root == GOLD_ROOT and len(kept)
    gold_root = gold_heads(sentence, kept).tolist().index(0) if needs_root else None
    if len(kept) == size:
        return decode(matrices, decoding, causal, gold_root)
    heads = np.full(matrices.shape[:2], -1, np.int16)
    if len(kept):
        word_ids = np.concatenate([[0], kept + 1])
        heads[:, kept] = word_ids[decode(matrices[:, kept[:, None], kept], decoding, causal, gold_root)]
    return heads


def too_long_to_decode(sentence: Sentence, max_words: int | None) -> str | None:
    """Why the sentence is over the decoder's limit, if it is."""
    size = len(sentence.words)
    if max_words and size > max_words:
        return f"{size} words, over the decoder's limit of {max_words}, which `limits` or --max-words raises"
    return None
