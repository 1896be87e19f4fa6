"""Options that several commands share."""

import json
import re
from collections.abc import Sequence
from typing import Any

from treelens.core.readings import Channel
from treelens.core.system import Selection
from treelens.errors import TreelensError


def parse_head(text: str | None) -> Channel | None:
    """A head as `6-9` or `L6-H9`, or a layer alone as `6`."""
    if text is None:
        return None
    match = re.fullmatch(r"L?(\d+)(?:-H?(\d+))?", text)
    if not match:
        raise TreelensError(f"a head is a layer and a head, such as 6-9, not '{text}'")
    return Channel(int(match[1]), int(match[2]) if match[2] else None)


def parse_pairs(pairs: Sequence[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise TreelensError(f"expected KEY=VALUE, not '{pair}'")
    return {key: value for key, _, value in (pair.partition("=") for pair in pairs)}


def parse_parameters(pairs: Sequence[str]) -> dict[str, Any]:
    """A value that is JSON, such as `3` or `[1, 2]`, is read as that. Any other is text."""
    parameters: dict[str, Any] = {}
    for key, value in parse_pairs(pairs).items():
        try:
            parameters[key] = json.loads(value)
        except ValueError:
            parameters[key] = value
    return parameters


def parse_selection(sentences: str | None, after: int) -> Selection:
    if sentences is None:
        return Selection(after=after)
    if after:
        raise TreelensError("give --sentences or --after, not both")
    return Selection(sent_ids=tuple(sent_id.strip() for sent_id in sentences.split(",")))
