"""Scorers turn a sentence into word-by-word matrices. A new method is one module with a `Scorer`, and one line here."""

from typing import Literal, NamedTuple


class Method(NamedTuple):
    """What a method's `model` is, if it has one, and how its matrices are decoded unless the user says otherwise."""

    model: Literal["transformer", "file"] | None = None
    protocol: str = "hoover2021"
    decoder: str = "mst"
    absolute: bool = False
    symmetrisation: str = "sum"

    def symmetrised(self, causal: bool) -> str:
        """A product of triangular matrices would leave nothing."""
        return "sum" if causal else self.symmetrisation


METHODS = {
    "adjacent": Method(),
    "random": Method(),
    "length_matched": Method(),
    "attention": Method("transformer", "ravishankar2021", symmetrisation="product"),
    "prefix_attention": Method("transformer", "ravishankar2021", symmetrisation="product"),
    "ensemble": Method("transformer"),
    "cpmi": Method("transformer", decoder="projective", absolute=True),
    "pos_cpmi": Method("transformer", decoder="projective", absolute=True),
    "lstm": Method("file", decoder="projective", absolute=True),
    # Its scores are PMI less a constant, so their sign means nothing, and their absolute value even less.
    "word2vec": Method("file", decoder="projective"),
    "imported": Method("file"),
}
BASELINES = [name for name, method in METHODS.items() if method.model is None]
ATTENTION_METHODS = ("attention", "prefix_attention")
MASKING_METHODS = ("cpmi", "pos_cpmi")
PMI_METHODS = (*MASKING_METHODS, "lstm", "word2vec")
