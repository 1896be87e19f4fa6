"""What the report's methods text says of it."""

from treelens.core.citation import Citation, Description

MIKOLOV = Citation(
    "mikolov2013",
    ("Mikolov, Tomas", "Sutskever, Ilya", "Chen, Kai", "Corrado, Greg", "Dean, Jeffrey"),
    "Distributed Representations of Words and Phrases and their Compositionality",
    2013,
    venue="Advances in Neural Information Processing Systems",
    pages="3111–3119",
)
WORD2VEC = Description(
    "Word2Vec scores a pair by one word's input vector times the other's output vector, from skip-gram with "
    "negative sampling.",
    (MIKOLOV,),
)
