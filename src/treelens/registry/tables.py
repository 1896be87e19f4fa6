"""Which tables there are."""

from typing import Any


def study_tables() -> list[Any]:
    return []
