"""A skip-gram model's two sets of vectors, from our own file, an .npz archive or a model that gensim saved."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treelens.errors import TreelensError, first_line
from treelens.store.arrays import Archive

_NEEDS_BOTH = "Word2Vec's scores need the output vectors too: give a whole model, as gensim's Word2Vec.save writes it"
_ARRAY_MAKERS = {"_reconstruct", "ndarray", "dtype", "_frombuffer"}


@dataclass(frozen=True)
class Vectors:
    words: list[str]
    inputs: NDArray[np.float32]
    outputs: NDArray[np.float32]
    lowercase: bool = False
    trained_on: frozenset[str] = frozenset()


class _Inert:
    """Stands in for every class and function that a pickle names, and keeps only the attributes that it is given."""

    def __init__(self, *_: Any) -> None: ...

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state if isinstance(state, dict) else {})

    def __setitem__(self, *_: Any) -> None: ...


class _ArraysOnly(pickle.Unpickler):
    """gensim saves a pickle, and its own `load` would run any code in it."""

    def find_class(self, module: str, name: str) -> Any:
        builds_arrays = module.split(".")[0] == "numpy" and name in _ARRAY_MAKERS
        return super().find_class(module, name) if builds_arrays or (module, name) == ("_codecs", "encode") else _Inert


def _from_gensim(path: Path) -> Vectors:
    def array(owner: dict[str, Any], name: str, prefix: str = "") -> Any:
        if name not in owner.get("__numpys", []):
            return owner.get(name)
        return np.load(f"{path}.{prefix}{name}.npy", mmap_mode="r")  # gensim keeps large arrays beside the pickle

    try:
        with path.open("rb") as file:
            model = vars(_ArraysOnly(file, encoding="latin1").load())
    except Exception as error:  # anything but a pickle fails in one of many ways
        raise TreelensError(f"{path} is not a gensim model ({first_line(error)}). {_NEEDS_BOTH}") from None
    if "wv" not in model:
        raise TreelensError(f"{path} holds input vectors only. {_NEEDS_BOTH}")
    if "index_to_key" not in vars(model["wv"]):
        raise TreelensError(f"{path} is from gensim 3 or earlier; load it with gensim 4, and save it again")
    if "min_n" in vars(model["wv"]):
        raise TreelensError(f"{path} is a FastText model, whose words' vectors are not stored whole; give a Word2Vec")
    if not (model.get("sg") and model.get("negative")):
        raise TreelensError(f"{path} was not trained as skip-gram with negative sampling, so it does not estimate PMI")
    if (outputs := array(model, "syn1neg")) is None:
        raise TreelensError(f"{path} holds input vectors only. {_NEEDS_BOTH}")
    return Vectors(model["wv"].index_to_key, array(vars(model["wv"]), "vectors", "wv."), outputs)


def _read(path: Path) -> Vectors:
    if path.suffix == ".safetensors":
        from treelens.models.tuned_weights import load_weights

        stored = load_weights(path, "word2vec")
        inputs, outputs = (stored.tensors[name].numpy() for name in ("input", "output"))
        header = stored.header
        return Vectors(header["words"], inputs, outputs, header["lowercase"], frozenset(header["trained_on"]))
    if path.suffix == ".npz":
        archive = Archive(path)
        if "output" not in archive.names:
            raise TreelensError(f"{path} has no array 'output'. {_NEEDS_BOTH}, or the arrays words, input and output")
        return Vectors(archive["words"].tolist(), archive["input"], archive["output"])
    with path.open("rb") as file:
        start = file.read(3)
    if start.startswith((b"\x1f\x8b", b"BZh")):
        raise TreelensError(f"{path} is compressed; unpack it, or save it without. {_NEEDS_BOTH}")
    if not start.startswith(b"\x80"):  # word2vec's text and binary formats, and GloVe's
        raise TreelensError(f"{path} is not a whole gensim model: it holds input vectors at most. {_NEEDS_BOTH}")
    return _from_gensim(path)


def load_vectors(path: Path) -> Vectors:
    vectors = _read(path)
    shape = vectors.inputs.shape
    if len(shape) != 2 or shape != vectors.outputs.shape or shape[0] != len(vectors.words) or not shape[0]:
        found = f"{len(vectors.words)} words, input vectors {shape} and output vectors {vectors.outputs.shape}"
        raise TreelensError(f"{path} has {found}, which do not match")
    return vectors
