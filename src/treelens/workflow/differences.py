"""Says how two jobs' settings differ, in the config's words as far as they go: `decoder: mst → projective`."""

from collections.abc import Iterator, Mapping
from typing import Any

_LONGEST = 40


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value, under the name of the field that holds it."""
    if name.endswith("sha256"):
        yield name, value
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _leaves(inner, key)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, name)
    else:
        yield name, value


def _by_name(settings: Mapping[str, Any]) -> dict[str, list[Any]]:
    values: dict[str, list[Any]] = {}
    for name, value in _leaves(settings):
        if value not in values.setdefault(name, []):
            values[name].append(value)
    return values


def _shown(values: list[Any] | None) -> str:
    text = ", ".join("none" if value is None else str(value) for value in values or [None])
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


def settings_difference(before: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    old, new = _by_name(before), _by_name(now)
    changed = [name for name in new | old if old.get(name, [None]) != new.get(name, [None]) and name != "headline"]
    if any(name.endswith("sha256") for name in changed):
        return "its files have changed"
    return "; ".join(f"{name}: {_shown(old.get(name))} → {_shown(new.get(name))}" for name in changed) or "its settings"


def version_difference(before: Mapping[str, str], now: Mapping[str, str]) -> str:
    changed = [name for name in now if before.get(name) != now[name]]
    return f"the code has changed: {', '.join(changed)}"
