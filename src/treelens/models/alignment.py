"""Words to pieces. Each word is tokenised by itself, so no piece can be given to the wrong word. Imports no torch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, chain
from typing import Any

from treelens.errors import TreelensError
from treelens.models.mismatch import warn_once
from treelens.models.model import Model
from treelens.models.tokenizer import load_tokenizer

_SEPARATES_CONTEXT = ("bert", "distilbert")
_POSITIONS_FOLLOW_PADDING = ("roberta", "xlm-roberta", "camembert")
_UNLIMITED = 4096
"""The limit for models with relative positions, whose attention still grows with the square of the length."""
_SPARE_EMBEDDINGS = 0.03
"""The share of an embedding table that may have no piece. Tables are often padded to a round size."""


@dataclass(frozen=True)
class Aligned:
    """A model's input. Word i is `ids[bounds[i] : bounds[i + 1]]`; the rest is special tokens and context."""

    ids: list[int]
    bounds: list[int]
    unknown_words: int

    def span(self, word: int) -> range:
        return range(self.bounds[word], self.bounds[word + 1])


def _max_pieces(config: dict[str, Any], tokenizer_limit: int | None) -> int:
    limit = int(config.get("max_position_embeddings") or config.get("n_positions") or _UNLIMITED)
    if config.get("model_type") in _POSITIONS_FOLLOW_PADDING:
        limit -= config.get("pad_token_id", 1) + 1
    if limit <= 0:  # XLNet's way to say that it has none
        limit = _UNLIMITED
    return int(min(limit, tokenizer_limit or limit))


class Aligner:
    """A model's tokenizer, applied to words. `start_token` gives a model with no special tokens one to begin with."""

    def __init__(self, checkpoint: Model, start_token: bool = False) -> None:
        config = checkpoint.config
        self.name = checkpoint.name
        self._tokenizer = tokenizer = load_tokenizer(checkpoint)
        self._embeddings: int = config.get("vocab_size") or config.get("text_config", {}).get("vocab_size") or 0
        self._separates_context = config.get("model_type") in _SEPARATES_CONTEXT
        self.max_pieces = _max_pieces(config, tokenizer.declared_limit)
        self.unknown = tokenizer.unknown
        self.mask = tokenizer.mask if self._is_embedded(tokenizer.mask) else None

        bare, framed = tokenizer.encode("a"), tokenizer.encode_framed("a")
        start = next(place for place in range(len(framed) + 1) if framed[place : place + len(bare)] == bare)
        self._prefix, self._suffix = framed[:start], framed[start + len(bare) :]
        if start_token and not self._prefix:
            if tokenizer.start is None:
                raise TreelensError(f"model '{self.name}' has no start token, so it cannot score a first word")
            self._prefix = [tokenizer.start]
        # Byte-level BPE must be handed each word's leading space. The others add it themselves, or have none.
        self._space = "" if tokenizer.encode("a a") == bare + bare else " "
        self.pieces = lru_cache(maxsize=1 << 16)(self._pieces)
        self._check_size()
        self._check_case()

    def _is_embedded(self, id_: int | None) -> bool:
        return id_ is not None and (id_ < self._embeddings or not self._embeddings)

    def _require_embedded(self, ids: Iterable[int]) -> None:
        for id_ in ids:
            if not self._is_embedded(id_):
                raise TreelensError(
                    f"model '{self.name}' does not fit its tokenizer: it has {self._embeddings} embeddings, "
                    f"and the tokenizer has {self._tokenizer.size} pieces, among them number {id_}"
                )

    def _check_size(self) -> None:
        """A special token that is never used, such as one added for padding, needs no embedding."""
        size = self._tokenizer.size
        self._require_embedded(id_ for id_ in range(self._embeddings, size) if id_ not in self._tokenizer.special)
        self._require_embedded(self._prefix + self._suffix)
        if size < (1 - _SPARE_EMBEDDINGS) * self._embeddings:
            warn_once(
                f"model '{self.name}' has {self._embeddings} embeddings, but its tokenizer has only {size} pieces; "
                "is it another model's?"
            )

    def _check_case(self) -> None:
        """BERT's tokenizer lower-cases unless it is told not to, even if its vocabulary is cased."""
        vocabulary = self._tokenizer.wordpiece_vocabulary() if self._tokenizer.lowercases() else None
        cased = [piece for piece in vocabulary or () if piece != piece.lower() and piece.isalpha()]
        if vocabulary and len(cased) > 0.01 * len(vocabulary):
            warn_once(
                f"model '{self.name}' has a cased vocabulary, but its tokenizer lower-cases the text; "
                'to keep case, put {"do_lower_case": false} in tokenizer_config.json'
            )

    def _pieces(self, word: str) -> list[int]:
        ids = self._tokenizer.encode(self._space + word)
        # A vocabulary may hold `<s>` as an ordinary piece too. Taken apart, it is plain text again.
        if len(word) > 1 and any(id_ in self._tokenizer.special and id_ != self.unknown for id_ in ids):
            half = len(word) // 2
            ids = self._pieces(word[:half]) + self._pieces(word[half:])
        if not ids:
            if self.unknown is None:
                raise TreelensError(f"model '{self.name}' has no piece for the word {word!r}, and no unknown token")
            ids = [self.unknown]
        self._require_embedded(ids)
        return ids

    def _all_pieces(self, words: Iterable[str]) -> list[int]:
        return list(chain.from_iterable(map(self.pieces, words)))

    def align(self, words: Sequence[str], left: Sequence[str] = (), right: Sequence[str] = ()) -> Aligned:
        """Frame the words in the model's special tokens, with any context. The result may exceed `max_pieces`."""
        separator = self._suffix if self._separates_context and left else []
        before = self._prefix + self._all_pieces(left) + separator
        pieces_by_word = [self.pieces(word) for word in words]
        return Aligned(
            ids=before + self._all_pieces(words) + self._all_pieces(right) + self._suffix,
            bounds=list(accumulate(map(len, pieces_by_word), initial=len(before))),
            unknown_words=sum(self.unknown in pieces for pieces in pieces_by_word),
        )

    def continuing_pieces(self) -> set[int]:
        """The ids that WordPiece spells with `##`."""
        vocabulary = self._tokenizer.wordpiece_vocabulary()
        if vocabulary is None:
            raise TreelensError(f"model '{self.name}' does not use WordPiece, so its pieces have no `##` prefixes")
        return {id_ for piece, id_ in vocabulary.items() if piece.startswith("##")}

    def too_long(self, aligned: Aligned) -> str | None:
        """Why the model cannot read this input, if it cannot."""
        size = len(aligned.ids)
        return f"{size} pieces, over the model's limit of {self.max_pieces}" if size > self.max_pieces else None
