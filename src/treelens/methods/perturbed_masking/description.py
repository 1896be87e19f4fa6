"""What the report's methods text says of it."""

from treelens.core.citation import Citation, Description

WU = Citation(
    "wu2020",
    ("Wu, Zhiyong", "Chen, Yun", "Kao, Ben", "Liu, Qun"),
    "Perturbed Masking: Parameter-free Probing for Analyzing and Interpreting BERT",
    2020,
    venue="Proceedings of the 58th Annual Meeting of the Association for Computational Linguistics",
    pages="4166–4176",
)
PERTURBED_MASKING = Description(
    "Perturbed masking is the Euclidean distance that a hidden word's states move when another word is hidden too, "
    "averaged over its pieces.",
    (WU,),
)
