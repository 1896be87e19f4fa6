"""What the functions of the API pass to each other."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treelens.core.readings import Channel
from treelens.core.system import SystemId
from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError
from treelens.plan.method import Method
from treelens.scoring.scorer import ArrayChecker
from treelens.store.scores import Labelling

Where = str | PathLike[str]


def checked_sentences(given: Any) -> list[Sentence]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TreelensError(f"expected a list of sentences, as read_treebank gives, not a {type(given).__name__}")
    sentences = list(given)
    for sentence in sentences:
        if not isinstance(sentence, Sentence):
            raise TreelensError(f"expected the sentences that read_treebank gives, not a {type(sentence).__name__}")
    return sentences


@dataclass(frozen=True)
class Scores:
    """A system's word-by-word matrices.

    Attributes:
        sentences: Those that were scored.
        matrices: `matrices[i]` is float32 of shape (channels, n, n), for the n words of `sentences[i]`.
        channels: Each channel's (layer, head). A layer has no head, and a scorer's only matrix has neither.
        skipped: For each sentence that was left out, the reason, by its position.
        system: The columns that name the system in tables.
        causal: Whether only the lower triangles are defined, as for a model that reads left to right.
        method: Its declaration, which says how `decode` usually goes. By default, the one that `system` names.
        labellings: From a method that predicts relations, one for each sentence.
    """

    sentences: list[Sentence] = field(repr=False)
    matrices: list[NDArray[np.float32]] = field(repr=False)
    channels: list[Channel] = field(repr=False)
    skipped: dict[int, str]
    system: dict[str, Any]
    causal: bool
    method: Method | None = field(default=None, repr=False)
    labellings: list[Labelling] | None = field(default=None, repr=False)

    @classmethod
    def from_arrays(
        cls,
        sentences: Iterable[Sentence],
        arrays: Iterable[ArrayLike],
        *,
        name: str = "arrays",
        language: str = "und",
        causal: bool = False,
    ) -> Self:
        """Wrap matrices that were computed elsewhere.

        Args:
            sentences: As `read_treebank` gives them.
            arrays: One for each sentence, in order, of numpy or torch. For n words, all are of shape (n, n), or all
                (layers, n, n), or all (layers, heads, n, n). They are copied.
            name: The `method` in tables.
            language: The `language` in tables.
            causal: Whether only the lower triangles are defined.

        Example:
            >>> arrays = [np.random.rand(len(sentence.words), len(sentence.words)) for sentence in sentences]
            >>> table = evaluate(decode(Scores.from_arrays(sentences, arrays)))
        """
        if isinstance(arrays, Mapping) or not isinstance(arrays, Iterable):
            raise TreelensError("give the arrays as a list, in the order of the sentences")
        sentences, arrays = checked_sentences(sentences), list(arrays)
        if len(arrays) != len(sentences):
            raise TreelensError(f"there are {len(sentences)} sentences, but {len(arrays)} arrays")
        checker = ArrayChecker()
        matrices = [checker.checked(array, sentence) for array, sentence in zip(arrays, sentences, strict=True)]
        return cls(
            sentences,
            matrices,
            checker.channels,
            {},
            SystemId(language, name).columns(),
            causal,
            Method(name=name, label=name),
        )


@dataclass(frozen=True)
class Trees:
    """The trees that were decoded from some scores.

    Attributes:
        scores: What they were decoded from, less any sentence that was too long for the decoder.
        heads: `heads[i]` has shape (channels, n) for `scores.sentences[i]`: word ids, with 0 for the root and -1 for
            a word that the protocol leaves out. Under an undirected decoder, only the edges mean anything.
        decoding: The `protocol`, `decoder`, `symmetrisation`, `absolute`, `direction` and `root` that were used.
        relations: From a method that predicts them, a relation for each of those heads; `_` in an undirected tree.
    """

    scores: Scores
    heads: Sequence[NDArray[np.int16]] = field(repr=False)
    decoding: dict[str, Any]
    relations: Sequence[NDArray[np.str_]] | None = field(default=None, repr=False)
