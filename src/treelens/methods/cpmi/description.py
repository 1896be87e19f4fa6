"""What the report's methods text says of it."""

from treelens.core.citation import Citation, Description

HOOVER = Citation(
    "hoover2021",
    ("Hoover, Jacob Louis", "Du, Wenyu", "Sordoni, Alessandro", "O'Donnell, Timothy J."),
    "Linguistic Dependencies and Statistical Dependence",
    2021,
    venue="Proceedings of the 2021 Conference on Empirical Methods in Natural Language Processing",
    pages="2941–2963",
)
CPMI = Description(
    "CPMI, contextual pointwise mutual information, is how far the log probability of a hidden word falls when "
    "another word is hidden too.",
    (HOOVER,),
)
