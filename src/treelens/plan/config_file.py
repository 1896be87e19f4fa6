"""Finds in a config file what YAML would otherwise misread in silence, and names the line."""

import json
import re
from pathlib import Path

import yaml

from treelens.errors import TreelensError

_MERGE = "tag:yaml.org,2002:merge"
_NUMBERS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")
_OCTAL_OR_SEXAGESIMAL = re.compile(r"[-+]?(0[0-9_]+|.*:.*)")


def check_config_file(path: Path) -> None:
    """Refuse a syntax error, a repeated key, and a number that YAML reads in another base than ten."""
    try:
        text = path.read_text("utf-8")
    except FileNotFoundError:
        raise TreelensError(f"config file {path}: no such file") from None
    except UnicodeDecodeError:
        raise TreelensError(f"{path} is not UTF-8, which Snakemake needs; save it as UTF-8") from None
    if _is_json(text):  # which may be indented with tabs, and has none elsewhere
        text = text.replace("\t", " ")
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        raise TreelensError(_syntax_fault(path, text, error)) from None
    except yaml.YAMLError as error:
        raise TreelensError(f"{path} is not YAML: {' '.join(str(error).split())}") from None
    if not isinstance(root, yaml.MappingNode):
        raise TreelensError(f"{path} holds no keys; a config has lines such as `treebanks: {{bundled: [en]}}`")
    _check_node(path, root, set())


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def _syntax_fault(path: Path, text: str, error: yaml.MarkedYAMLError) -> str:
    mark = error.problem_mark or error.context_mark
    assert mark is not None
    cause = str(error.problem)
    if text[mark.index : mark.index + 1] == "\t":
        cause = "YAML allows no tab here; use spaces"
    elif error.context and error.context_mark:
        cause += f" ({error.context}, from line {error.context_mark.line + 1})"
    return f"{path}:{mark.line + 1}: {cause}"


def _check_node(path: Path, node: yaml.Node, checked: set[int]) -> None:
    if id(node) in checked:  # an anchor that is used again
        return
    checked.add(id(node))
    if isinstance(node, yaml.MappingNode):
        _check_keys(path, node)
        for _, value in node.value:
            _check_node(path, value, checked)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _check_node(path, item, checked)
    elif node.tag in _NUMBERS and _OCTAL_OR_SEXAGESIMAL.fullmatch(node.value):
        raise TreelensError(
            f"{path}:{node.start_mark.line + 1}: YAML would read {node.value} as {yaml.safe_load(node.value)}; "
            "write a number without leading zeros or colons, and put text in quotes"
        )


def _check_keys(path: Path, mapping: yaml.MappingNode) -> None:
    first_lines: dict[str, int] = {}
    for key, _ in mapping.value:
        if key.tag == _MERGE or not isinstance(key, yaml.ScalarNode):
            continue
        line = key.start_mark.line + 1
        if key.value in first_lines:
            raise TreelensError(
                f"{path}:{line}: the key '{key.value}' is also on line {first_lines[key.value]}, and one of the two "
                "would be lost; join them, or where the key takes a list of sections, list both under it"
            )
        first_lines[key.value] = line
