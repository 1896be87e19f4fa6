"""Words to pieces. Each word is tokenised by itself, so no piece can be given to the wrong word. Imports no torch."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, chain

from tokenizers import Tokenizer, models, normalizers

from treelens.errors import TreelensError, first_line
from treelens.models import library
from treelens.models.checkpoint import Checkpoint

_WORDPIECE = ("bert", "distilbert")
_ROBERTA = ("roberta", "xlm-roberta", "camembert")
_UNLIMITED = 4096
"""The limit for models with relative positions, whose attention still grows with the square of the length."""


@dataclass(frozen=True)
class Aligned:
    """A model's input. Word i is `ids[bounds[i] : bounds[i + 1]]`; the rest is special tokens and context."""

    ids: list[int]
    bounds: list[int]
    unknown_words: int

    def span(self, word: int) -> range:
        return range(self.bounds[word], self.bounds[word + 1])


def _own_tokenizer(checkpoint: Checkpoint) -> tuple[Tokenizer, int | None, int | None] | None:
    """(tokenizer, unknown id, mask id) for the common families, which spares the import of transformers."""
    family, file = checkpoint.config.get("model_type"), checkpoint.folder / "tokenizer.json"
    if family not in (*_WORDPIECE, *_ROBERTA, "bart") or not file.exists() or checkpoint.trust_remote_code:
        return None
    try:
        tokenizer = Tokenizer.from_file(str(file))
    except Exception as error:  # tokenizers raises the base class
        raise TreelensError(f"{file} does not load: {first_line(error)}") from None
    settings = checkpoint.json("tokenizer_config.json")
    if family in _WORDPIECE:
        # Where the two files disagree, transformers decides.
        normalizer = tokenizer.normalizer
        wanted = [settings.get("do_lower_case", True), settings.get("strip_accents")]
        if not isinstance(normalizer, normalizers.BertNormalizer):
            return None
        if [normalizer.lowercase, normalizer.strip_accents] != wanted or not settings.get("tokenize_chinese_chars", 1):
            return None
    unknown, mask = map(tokenizer.token_to_id, ("[UNK]", "[MASK]") if family in _WORDPIECE else ("<unk>", "<mask>"))
    return None if None in (unknown, mask) else (tokenizer, unknown, mask)


def _max_pieces(checkpoint: Checkpoint) -> int:
    config = checkpoint.config
    limit = int(config.get("max_position_embeddings") or config.get("n_positions") or _UNLIMITED)
    if config.get("model_type") in _ROBERTA:
        limit -= config.get("pad_token_id", 1) + 1
    declared = checkpoint.json("tokenizer_config.json").get("model_max_length") or limit
    return int(min(limit if limit > 0 else _UNLIMITED, declared))


class Aligner:
    """A model's tokenizer, applied to words. `start_token` gives a model with no special tokens one to begin with."""

    def __init__(self, checkpoint: Checkpoint, start_token: bool = False) -> None:
        self.name = checkpoint.name
        self.max_pieces = _max_pieces(checkpoint)
        self._separates_context = checkpoint.config.get("model_type") in _WORDPIECE
        self._encode: Callable[[str], list[int]]
        backend: Tokenizer | None
        start = None
        if own := _own_tokenizer(checkpoint):
            backend, self.unknown, self.mask = own
        else:
            wrapper = library.load_tokenizer(checkpoint)
            backend = getattr(wrapper, "backend_tokenizer", None)
            self.unknown, self.mask = wrapper.unk_token_id, wrapper.mask_token_id
            start = wrapper.eos_token_id if wrapper.bos_token_id is None else wrapper.bos_token_id
        self._backend = backend
        if backend is not None:
            backend.no_padding()
            backend.no_truncation()
            backend.encode_special_tokens = True
            self._encode = lambda text: backend.encode(text, add_special_tokens=False).ids
            self._special = {id_ for id_, token in backend.get_added_tokens_decoder().items() if token.special}
            framed = backend.encode("a").ids
        else:  # XLM's tokenizer is written in Python
            self._encode = lambda text: wrapper.encode(text, add_special_tokens=False, split_special_tokens=True)
            self._special = set(wrapper.all_special_ids)
            framed = wrapper.encode("a")
        bare = self._encode("a")
        at = next(i for i in range(len(framed) + 1) if framed[i : i + len(bare)] == bare)
        self._prefix, self._suffix = framed[:at], framed[at + len(bare) :]
        if start_token and not self._prefix:
            if start is None:
                raise TreelensError(f"model '{self.name}' has no start token, so it cannot score a first word")
            self._prefix = [start]
        # Byte-level BPE must be handed each word's leading space. The others add it themselves, or have none.
        self._space = "" if self._encode("a a") == bare + bare else " "
        self.pieces = lru_cache(maxsize=1 << 16)(self._pieces)

    def _pieces(self, word: str) -> list[int]:
        ids = self._encode(self._space + word)
        # A vocabulary may hold `<s>` as an ordinary piece too. Taken apart, it is plain text again.
        if len(word) > 1 and any(id_ in self._special and id_ != self.unknown for id_ in ids):
            half = len(word) // 2
            ids = self._pieces(word[:half]) + self._pieces(word[half:])
        if not ids and self.unknown is None:
            raise TreelensError(f"model '{self.name}' has no piece for the word {word!r}, and no unknown token")
        return ids or [self.unknown]  # type: ignore[list-item]

    def _flat(self, words: Iterable[str]) -> list[int]:
        return list(chain.from_iterable(map(self.pieces, words)))

    def align(self, words: Sequence[str], left: Sequence[str] = (), right: Sequence[str] = ()) -> Aligned:
        """Frame the words in the model's special tokens, with any context. The result may exceed `max_pieces`."""
        separator = self._suffix if self._separates_context and left else []
        before = self._prefix + self._flat(left) + separator
        pieces = [self.pieces(word) for word in words]
        return Aligned(
            ids=before + self._flat(words) + self._flat(right) + self._suffix,
            bounds=list(accumulate(map(len, pieces), initial=len(before))),
            unknown_words=sum(self.unknown in word for word in pieces),
        )

    def continuing_pieces(self) -> set[int]:
        """The ids that WordPiece spells with `##`."""
        if self._backend is None or not isinstance(self._backend.model, models.WordPiece):
            raise TreelensError(f"model '{self.name}' does not use WordPiece, so its pieces have no `##` prefixes")
        return {id_ for piece, id_ in self._backend.get_vocab().items() if piece.startswith("##")}

    def too_long(self, aligned: Aligned) -> str | None:
        """Why the model cannot read this input, if it cannot."""
        size = len(aligned.ids)
        return f"{size} pieces, over the model's limit of {self.max_pieces}" if size > self.max_pieces else None
