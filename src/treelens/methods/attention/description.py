"""What the report's methods text says of it."""

from treelens.core.citation import Citation, Description

RAVISHANKAR = Citation(
    "ravishankar2021",
    ("Ravishankar, Vinit", "Kulmizev, Artur", "Abdou, Mostafa", "Søgaard, Anders", "Nivre, Joakim"),
    "Attention Can Reflect Syntactic Structure (If You Let It)",
    2021,
    venue="Proceedings of the 16th Conference of the European Chapter of the Association for Computational "
    "Linguistics: Main Volume",
    pages="3031–3045",
)
CLARK = Citation(
    "clark2019",
    ("Clark, Kevin", "Khandelwal, Urvashi", "Levy, Omer", "Manning, Christopher D."),
    "What Does BERT Look at? An Analysis of BERT's Attention",
    2019,
    venue="Proceedings of the 2019 ACL Workshop BlackboxNLP: Analyzing and Interpreting Neural Networks for NLP",
    pages="276–286",
)
ATTENTION = Description(
    "Each attention head gave a matrix over words: special tokens were dropped, attention to a word was summed over"
    " its pieces, attention from it was averaged, and nothing was renormalised. Directed accuracy takes a word's "
    "head straight from that matrix, and trees were decoded from it head by head.",
    (
        CLARK,
        RAVISHANKAR,
    ),
)
PREFIX_ATTENTION = Description(
    "As a diagnostic that is wrong on purpose, pieces were also grouped into words by their prefixes.",
)
