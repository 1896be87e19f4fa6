"""What the report says of it."""

from treelens.core.citation import Citation, Description
from treelens.registry.method import TrainingNotes

DOZAT = Citation(
    "dozat2016",
    ("Dozat, Timothy", "Manning, Christopher D."),
    "Deep Biaffine Attention for Neural Dependency Parsing",
    2016,
    note="arXiv:1611.01734",
)
PARSER = Description(
    "The encoder was fine-tuned under a biaffine parser, with only the weights that each variant names left free.",
    (DOZAT,),
)
TRAINING_NOTES = TrainingNotes(
    summary="Sentences and words are those that training drew from, and an epoch counts once it is begun.",
    variants_without_rate=("frozen",),
)
