"""Lays out a left-to-right model's CPMI passes so that they share what they have in common. Imports no torch.

Hiding word j changes nothing before j. So one row holds the unchanged text once, as its trunk, and then a branch for
each hidden word with only the pieces from there on. An attention mask keeps the branches apart.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from treelens.models.loading.sizes import text_config
from treelens.models.text.alignment import Aligned

ARCHITECTURES = (
    *("gpt2", "gpt_neox", "opt", "llama", "mistral", "ministral3", "mixtral", "qwen2", "qwen3", "qwen3_moe", "smollm3"),
    *("gemma", "gemma2", "gemma3_text", "olmo", "olmo2", "olmoe", "phi", "phi3"),
)
"""Only these are tried, since a short trial cannot show what local or chunked layers would do to a long row."""
_REACH_KEYS = ("sliding_window", "original_max_position_embeddings")
_BRANCH_PIECES = 512
"""In one row. Attention grows with the square of a row's length, while each further row repeats the trunk."""


@dataclass(frozen=True)
class SharedSequence:
    """The first `trunk` pieces of a sentence's input, and a branch for each of `hidden_words`.

    `reads_trunk` is true of the one row whose trunk gives the probabilities with no word hidden.
    """

    aligned: Aligned
    hidden_words: list[int]
    reads_trunk: bool

    @property
    def trunk(self) -> int:
        return self.aligned.bounds[-1] - 1 if self.reads_trunk else self.aligned.bounds[self.hidden_words[-1]]

    @property
    def length(self) -> int:
        return self.trunk + sum(len(branch(self.aligned, word)) for word in self.hidden_words)


def branch(aligned: Aligned, hidden_word: int) -> range:
    """The places that predict the later words' pieces. The first is the hidden word's last piece."""
    return range(aligned.bounds[hidden_word + 1] - 1, aligned.bounds[-1] - 1)


def may_share(config: Mapping[str, Any]) -> bool:
    return text_config(config).get("model_type") in ARCHITECTURES and not config.get("auto_map")


def can_share(config: Mapping[str, Any], aligned: Aligned) -> bool:
    """Beyond its reach, a model has a mask or a scale of positions of its own, which a row would not reproduce."""
    settings = text_config(config)
    settings |= settings.get("rope_parameters") or {}
    return may_share(config) and all(len(aligned.ids) <= settings[key] for key in _REACH_KEYS if settings.get(key))


def plan_rows(aligned: Aligned) -> list[SharedSequence]:
    groups: list[list[int]] = [[]]
    pieces = 0
    for word in range(len(aligned.bounds) - 2):  # no word follows the last
        size = len(branch(aligned, word))
        if pieces and pieces + size > _BRANCH_PIECES:
            groups.append([])
            pieces = 0
        groups[-1].append(word)
        pieces += size
    return [SharedSequence(aligned, words, reads_trunk=words is groups[-1]) for words in groups]
