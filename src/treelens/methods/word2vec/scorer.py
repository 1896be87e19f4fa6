"""The inner product of one word's input vector and another's output vector, which estimates their PMI.

The vectors are from our own file, an .npz archive, or a model that gensim saved.
"""

import pickle
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treelens.corpus.sentence import Sentence
from treelens.errors import TreelensError, first_line
from treelens.scoring.guards import LearntFrom
from treelens.scoring.scorer import Scorer, ScorerSetup, scored
from treelens.store.arrays import Archive
from treelens.store.scores import Scored
from treelens.training.data import LINE_MARKS

WEIGHTS_KIND = "word2vec"
_NEEDS_BOTH = "Word2Vec's scores need the output vectors too: give a whole model, as gensim's Word2Vec.save writes it"
_ARRAY_MAKERS = {"_reconstruct", "ndarray", "dtype", "_frombuffer"}
_GZIP_OR_BZIP2 = (b"\x1f\x8b", b"BZh")
_PICKLE = b"\x80"


@dataclass(frozen=True)
class VectorsHeader:
    """What is stored with the vectors that treelens trains. `trained_on` has the marks of the treebanks' sentences."""

    words: list[str]
    lowercase: bool
    trained_on: list[str]


@dataclass(frozen=True)
class Vectors:
    """`inputs` and `outputs` are (words, width)."""

    words: list[str]
    inputs: NDArray[np.float32]
    outputs: NDArray[np.float32]
    lowercase: bool = False
    trained_on: Container[Sentence] = ()


class _Inert:
    """Stands in for every class and function that a pickle names, and keeps only the attributes that it is given."""

    def __init__(self, *_: Any) -> None: ...

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):
            vars(self).update(state)

    def __setitem__(self, *_: Any) -> None: ...


class _ArraysOnly(pickle.Unpickler):
    """gensim saves a pickle, and its own `load` would run any code in it."""

    def find_class(self, module: str, name: str) -> Any:
        builds_arrays = module.split(".")[0] == "numpy" and name in _ARRAY_MAKERS
        if builds_arrays or (module, name) == ("_codecs", "encode"):
            return super().find_class(module, name)
        return _Inert


def _gensim_array(path: Path, attributes: dict[str, Any], name: str, prefix: str = "") -> Any:
    """gensim keeps a large array in a file beside the pickle, and lists it under `__numpys`."""
    if name in attributes.get("__numpys", []):
        return np.load(f"{path}.{prefix}{name}.npy", mmap_mode="r")
    return attributes.get(name)


def _unpickled_attributes(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        start = file.read(3)
        if start.startswith(_GZIP_OR_BZIP2):
            raise TreelensError(f"{path} is compressed; unpack it, or save it without. {_NEEDS_BOTH}")
        if not start.startswith(_PICKLE):  # word2vec's text and binary formats, and GloVe's
            raise TreelensError(f"{path} is not a whole gensim model: it holds input vectors at most. {_NEEDS_BOTH}")
        file.seek(0)
        try:
            return dict(vars(_ArraysOnly(file, encoding="latin1").load()))
        except Exception as error:  # a damaged pickle fails in one of many ways
            raise TreelensError(f"{path} is not a gensim model ({first_line(error)}). {_NEEDS_BOTH}") from None


def _from_gensim(path: Path) -> Vectors:
    model = _unpickled_attributes(path)
    if "wv" not in model:
        raise TreelensError(f"{path} holds input vectors only. {_NEEDS_BOTH}")
    keyed_vectors = vars(model["wv"])
    if "index_to_key" not in keyed_vectors:
        raise TreelensError(f"{path} is from gensim 3 or earlier; load it with gensim 4, and save it again")
    if "min_n" in keyed_vectors:
        raise TreelensError(f"{path} is a FastText model, whose words' vectors are not stored whole; give a Word2Vec")
    if not (model.get("sg") and model.get("negative")):
        raise TreelensError(f"{path} was not trained as skip-gram with negative sampling, so it does not estimate PMI")
    outputs = _gensim_array(path, model, "syn1neg")
    if outputs is None:
        raise TreelensError(f"{path} holds input vectors only. {_NEEDS_BOTH}")
    return Vectors(keyed_vectors["index_to_key"], _gensim_array(path, keyed_vectors, "vectors", "wv."), outputs)


def _from_archive(path: Path) -> Vectors:
    archive = Archive(path)
    if "output" not in archive.names:
        raise TreelensError(f"{path} has no array 'output'. {_NEEDS_BOTH}, or the arrays words, input and output")
    return Vectors(archive["words"].tolist(), archive["input"], archive["output"])


def _from_weights(path: Path) -> Vectors:
    from treelens.store.weights import load_weights  # the other formats need no torch

    stored = load_weights(path, WEIGHTS_KIND)
    header = stored.header(VectorsHeader)
    inputs, outputs = stored.tensors["input"].numpy(), stored.tensors["output"].numpy()
    trained_on = LearntFrom(header.trained_on, stored.tensors.get(LINE_MARKS, ()))
    return Vectors(header.words, inputs, outputs, header.lowercase, trained_on)


def load_vectors(path: Path) -> Vectors:
    read = {".safetensors": _from_weights, ".npz": _from_archive}.get(path.suffix, _from_gensim)
    vectors = read(path)
    shape = vectors.inputs.shape
    if len(shape) != 2 or shape != vectors.outputs.shape or shape[0] != len(vectors.words) or not vectors.words:
        raise TreelensError(
            f"{path} has {len(vectors.words)} words, input vectors {shape} and output vectors "
            f"{vectors.outputs.shape}, which do not match"
        )
    return vectors


_UNKNOWN = -1


class Word2VecScorer(Scorer):
    """An unknown word takes the mean of all the vectors."""

    def __init__(self, setup: ScorerSetup) -> None:
        super().__init__(setup)
        self._vectors = load_vectors(setup.model_file)
        self.learnt_from = self._vectors.trained_on
        self._rows = {word: row for row, word in enumerate(self._vectors.words)}
        self._mean_input = self._vectors.inputs.mean(0, np.float64)
        self._mean_output = self._vectors.outputs.mean(0, np.float64)

    def _score_sentence(self, sentence: Sentence) -> Scored:
        vectors = self._vectors
        words = [word.lower() for word in sentence.words] if vectors.lowercase else sentence.words
        rows = np.array([self._rows.get(word, _UNKNOWN) for word in words])
        is_unknown = rows == _UNKNOWN
        inputs = np.where(is_unknown[:, None], self._mean_input, vectors.inputs[rows])
        outputs = np.where(is_unknown[:, None], self._mean_output, vectors.outputs[rows])
        matrix = (inputs @ outputs.T).astype(np.float32)
        return scored(sentence, matrices=matrix[None], unknown_words=int(is_unknown.sum()))

    def score(self, sentences: Iterable[Sentence], wanted: Container[int]) -> Iterator[Scored]:
        return (self._score_sentence(sentence) for sentence in sentences if sentence.position in wanted)
