"""A model's tokenizer, with all that is meant for training switched off. Imports no torch."""

from abc import ABC, abstractmethod
from copy import deepcopy
from typing import Any

from tokenizers import Tokenizer, models, normalizers

from treelens.errors import TreelensError, first_line
from treelens.models import folders, library
from treelens.models.checkpoint import Checkpoint
from treelens.models.model import Model
from treelens.models.standard_tokenizers import read_standard


class PieceTokenizer(ABC):
    """Never pads, truncates or samples, and reads the name of a special token as plain text.

    `unknown`, `mask` and `start` are ids, where there are such tokens. `size` counts all ids, `special` ones included.
    """

    unknown: int | None
    mask: int | None
    start: int | None
    special: set[int]
    size: int
    declared_limit: int | None

    @abstractmethod
    def encode(self, text: str) -> list[int]:
        """The ids of the text's pieces alone."""

    @abstractmethod
    def encode_framed(self, text: str) -> list[int]:
        """The same, amid the special tokens with which the model's input begins and ends."""

    def wordpiece_vocabulary(self) -> dict[str, int] | None:
        """None unless the tokenizer uses WordPiece."""
        return None

    def lowercases(self) -> bool:
        """Whether it is BERT's tokenizer, set to lower-case its input."""
        return False


class _Compiled(PieceTokenizer):
    """One of the `tokenizers` library, as nearly all are."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True
        if isinstance(tokenizer.model, models.BPE):
            tokenizer.model.dropout = None
        self.special = {id_ for id_, token in tokenizer.get_added_tokens_decoder().items() if token.special}
        self.size = max(tokenizer.get_vocab_size(False), max(tokenizer.get_added_tokens_decoder(), default=-1) + 1)

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def encode_framed(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)

    def wordpiece_vocabulary(self) -> dict[str, int] | None:
        return self._tokenizer.get_vocab() if isinstance(self._tokenizer.model, models.WordPiece) else None

    def lowercases(self) -> bool:
        normalizer = self._tokenizer.normalizer
        return isinstance(normalizer, normalizers.BertNormalizer) and normalizer.lowercase


class _InPython(PieceTokenizer):
    """One that transformers implements itself, as XLM's, or on top of SentencePiece."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        if hasattr(tokenizer, "sp_model"):
            tokenizer.sp_model._enable_sampling = False
        self.special = set(tokenizer.all_special_ids)
        self.size = len(tokenizer)

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True))

    def encode_framed(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text))


def _from_transformers(loaded: Any) -> PieceTokenizer:
    """This changes the settings of `loaded`."""
    tokenizer = _Compiled(loaded.backend_tokenizer) if hasattr(loaded, "backend_tokenizer") else _InPython(loaded)
    tokenizer.unknown = loaded.unk_token_id
    tokenizer.mask = loaded.mask_token_id
    tokenizer.start = loaded.eos_token_id if loaded.bos_token_id is None else loaded.bos_token_id
    return tokenizer


def _from_files(checkpoint: Checkpoint) -> PieceTokenizer:
    folder = checkpoint.tokenizer_folder
    tokenizer: PieceTokenizer
    if standard := read_standard(checkpoint):
        tokenizer = _Compiled(standard.tokenizer)
        tokenizer.unknown, tokenizer.mask, tokenizer.start = standard.unknown, standard.mask, None
    else:
        subject = f"tokenizer '{checkpoint.tokenizer.name}'" if checkpoint.tokenizer else f"model '{checkpoint.name}'"
        tokenizer = _from_transformers(library.load_tokenizer(subject, folder, checkpoint.trust_remote_code))
    tokenizer.declared_limit = folders.read_json(folder / folders.TOKENIZER_CONFIG).get("model_max_length")
    return tokenizer


def load_tokenizer(model: Model) -> PieceTokenizer:
    if isinstance(model, Checkpoint):
        return _from_files(model)
    try:
        copied = deepcopy(model.tokenizer)
    except Exception as error:  # tokenizers raises the base class, for a component written in Python
        raise TreelensError(f"the tokenizer of '{model.name}' cannot be copied: {first_line(error)}") from None
    tokenizer = _from_transformers(copied)
    tokenizer.declared_limit = copied.model_max_length
    return tokenizer
