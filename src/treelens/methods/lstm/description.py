"""What the report's methods text says of it."""

from treelens.core.citation import Citation, Description

SHEN = Citation(
    "shen2019",
    ("Shen, Yikang", "Tan, Shawn", "Sordoni, Alessandro", "Courville, Aaron"),
    "Ordered Neurons: Integrating Tree Structures into Recurrent Neural Networks",
    2019,
    venue="International Conference on Learning Representations",
)
DU = Citation(
    "du2020",
    ("Du, Wenyu", "Lin, Zhouhan", "Shen, Yikang", "O'Donnell, Timothy J.", "Bengio, Yoshua", "Zhang, Yue"),
    "Exploiting Syntactic Structure for Better Language Modeling: A Syntactic Distance Approach",
    2020,
    venue="Proceedings of the 58th Annual Meeting of the Association for Computational Linguistics",
)
LSTM = Description(
    "Word-level recurrent language models gave each word's contextual PMI with the words before it; ON-LSTM has "
    "ordered neurons, and ON-LSTM-SYD also learns distances from gold trees.",
    (
        SHEN,
        DU,
    ),
)
