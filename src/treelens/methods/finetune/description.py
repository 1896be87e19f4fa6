"""What the report's methods text says of it."""

from treelens.core.citation import Citation, Description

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
