"""What the report's methods text says of it."""

from treelens.core.citation import Citation, Description

HEWITT = Citation(
    "hewitt2019",
    ("Hewitt, John", "Manning, Christopher D."),
    "A Structural Probe for Finding Syntax in Word Representations",
    2019,
    venue="Proceedings of the 2019 Conference of the North American Chapter of the Association for Computational "
    "Linguistics: Human Language Technologies, Volume 1 (Long and Short Papers)",
    pages="4129–4138",
)
MUELLER_EBERSTEIN = Citation(
    "muellereberstein2022",
    ("Müller-Eberstein, Max", "van der Goot, Rob", "Plank, Barbara"),
    "Probing for Labeled Dependency Trees",
    2022,
    venue="Proceedings of ACL",
)
STRUCTURAL_PROBE = Description(
    "A structural probe fitted squared distances between words' mean states to path lengths in gold trees, beside a"
    " linear classifier of relations; its layer was chosen on validation sentences.",
    (
        HEWITT,
        MUELLER_EBERSTEIN,
    ),
)
