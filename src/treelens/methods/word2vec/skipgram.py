"""Skip-gram with negative sampling, through gensim. An epoch at a time, so that it can resume."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from treelens.errors import TreelensError
from treelens.runtime import progress
from treelens.store.parquet import chunks
from treelens.training.checkpoints import Checkpoints, History

_LONGEST = 10_000
"""gensim silently cuts a sentence off after this many words."""


class _Corpus:
    """gensim wants something that it can iterate over again."""

    def __init__(self, sentences: Callable[[], Iterator[Sequence[str]]], lowercase: bool) -> None:
        self._sentences, self._lowercase = sentences, lowercase

    def __iter__(self) -> Iterator[list[str]]:
        for words in self._sentences():
            yield from chunks(map(str.lower, words) if self._lowercase else words, _LONGEST)


def train_skipgram(
    sentences: Callable[[], Iterator[Sequence[str]]], settings: Mapping[str, Any], checkpoints: Checkpoints
) -> tuple[list[str], dict[str, Tensor], History]:
    """The words, their `input` and `output` vectors, and a row for each epoch."""
    try:
        from gensim.models import Word2Vec
    except ImportError:
        raise TreelensError("training Word2Vec needs gensim: pip install 'treelens[word2vec]'") from None
    corpus, epochs = _Corpus(sentences, settings["lowercase"]), settings["epochs"]
    given = {name: settings[name] for name in ("window", "negative", "min_count", "seed", "workers")}
    model = Word2Vec(vector_size=settings["embedding_size"], sg=1, **given)
    model.build_vocab(corpus)
    if not len(model.wv):
        raise TreelensError(f"no word occurs {settings['min_count']} times in the training data; lower `min_count`")
    vectors = {"input": torch.from_numpy(model.wv.vectors), "output": torch.from_numpy(model.syn1neg)}
    history: History = []
    if stored := checkpoints.resume():
        history = stored.header["history"]
        for name, tensor in vectors.items():
            tensor.copy_(stored.tensors[name])
    rates = np.linspace(model.alpha, model.min_alpha, epochs + 1)
    with progress("training", epochs, "epoch", len(history)) as bar:
        for epoch in range(len(history) + 1, epochs + 1):
            model.random = np.random.RandomState([settings["seed"], epoch])
            pace = {"start_alpha": rates[epoch - 1], "end_alpha": rates[epoch]}
            used, words = model.train(corpus, total_examples=model.corpus_count, epochs=1, compute_loss=True, **pace)
            loss = model.get_latest_training_loss() / max(1, used)
            history.append({"step": epoch, "epoch": epoch, "words": words, "loss": loss})
            checkpoints.offer(lambda: vectors, history)
            bar.update()
    return model.wv.index_to_key, vectors, history
