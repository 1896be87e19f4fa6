"""What the report's methods text says of it."""

from treelens.core.citation import Citation, Description

KOBAYASHI = Citation(
    "kobayashi2020",
    ("Kobayashi, Goro", "Kuribayashi, Tatsuki", "Yokoi, Sho", "Inui, Kentaro"),
    "Attention is Not Only a Weight: Analyzing Transformers with Vector Norms",
    2020,
    venue="Proceedings of the 2020 Conference on Empirical Methods in Natural Language Processing (EMNLP)",
    pages="7057–7075",
)
WEIGHTED_ATTENTION = Description(
    "Value-weighted attention multiplies each attention weight by the norm of the projected value that it moves, "
    "and is then pooled from pieces to words.",
    (KOBAYASHI,),
)
