"""What the report's methods text says of a method, and the works that it cites."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Citation:
    """A published work. `authors` are each written `Family, Given`, and `venue` is the proceedings that hold it."""

    key: str
    authors: tuple[str, ...]
    title: str
    year: int
    venue: str = ""
    pages: str = ""
    note: str = ""


@dataclass(frozen=True)
class Description:
    """Sentences for a paper's methods section, as plain text. The citations go before the last full stop."""

    text: str = ""
    citations: tuple[Citation, ...] = ()
