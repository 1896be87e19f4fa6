"""The works that any study cites, and citations as BibTeX."""

from treelens.core.citation import Citation
from treelens.drawing.latex import escaped

UNIVERSAL_DEPENDENCIES = Citation(
    "nivre2020",
    (
        "Nivre, Joakim",
        "de Marneffe, Marie-Catherine",
        "Ginter, Filip",
        "Hajič, Jan",
        "Manning, Christopher D.",
        "Pyysalo, Sampo",
        "Schuster, Sebastian",
        "Tyers, Francis",
        "Zeman, Daniel",
    ),
    "Universal Dependencies v2: An Evergrowing Multilingual Treebank Collection",
    2020,
    "Proceedings of the Twelfth Language Resources and Evaluation Conference",
)


def of_treelens(version: str) -> Citation:
    title = "treelens: dependency syntax read out of language models"
    return Citation("treelens", ("The treelens contributors",), title, 2026, note=f"Version {version}")


def author_and_year(citation: Citation) -> str:
    families = [author.partition(",")[0] for author in citation.authors]
    names = f"{families[0]} et al." if len(families) > 2 else " and ".join(families)
    return f"{names}, {citation.year}"


def as_bibtex(citation: Citation) -> str:
    """Braces keep a title's capitals, and keep a group's name in one piece."""
    authors = [escaped(author) if "," in author else f"{{{escaped(author)}}}" for author in citation.authors]
    fields = {
        "author": " and ".join(authors),
        "title": f"{{{escaped(citation.title)}}}",
        "booktitle": escaped(citation.venue),
        "pages": escaped(citation.pages),
        "year": str(citation.year),
        "note": escaped(citation.note),
    }
    lines = [f"  {name} = {{{value}}},\n" for name, value in fields.items() if value]
    return f"@{'inproceedings' if citation.venue else 'misc'}{{{citation.key},\n{''.join(lines)}}}\n"
