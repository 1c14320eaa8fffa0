"""Reading the YAML that users write."""

import re
from pathlib import Path
from typing import Any

import yaml

from condt.errors import InputError

# Limits on one YAML file. The largest built-in one has 8 kB.
MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # with aliases expanded
MAX_DEPTH = 32

# Under these keys a value may be of any type, so its spelling decides which.
SETTINGS = {"settings", "overrides", "vary", "grid", "options", "kwargs"}
_STRAYS = {
    "\t": "a tab; use spaces",
    "\xa0": "a no-break space; type an ordinary one",
    "```": "a Markdown fence; remove it",
}
_STRAY = re.compile("|".join(_STRAYS))
_TAG = "tag:yaml.org,2002:"
_PLAIN_NUMBER = re.compile(r"0|-?[1-9]\d*|-?(0|[1-9]\d{0,9})\.\d{0,3}[1-9]")  # prints as typed
_ZERO_PADDED = re.compile(r"([-+]?)0[0_]*(\d[\d_]*)")


def _as_typed(node: yaml.Node, setting: bool = False) -> yaml.Node:
    """A copy in which no scalar is mistaken for another.

    YAML 1.1 reads 010 as 8, 12:30 as 750, 1.10 as 1.1 and `no` as false. Outside settings, such
    a word stays text, and the record that takes it converts it if it wants a number or a flag.
    """
    value = node.value
    if isinstance(node, yaml.MappingNode):
        value = [
            (_text(key), _as_typed(item, setting or _holds_settings(key))) for key, item in value
        ]
    elif isinstance(node, yaml.SequenceNode):
        value = [_as_typed(item, setting) for item in value]
    elif node.tag == f"{_TAG}null":
        return node
    elif ":" in value or node.tag in (f"{_TAG}timestamp", f"{_TAG}value"):
        return _text(node)
    elif not setting:
        return node if _PLAIN_NUMBER.fullmatch(value) else _text(node)
    elif node.tag == f"{_TAG}int" and (padded := _ZERO_PADDED.fullmatch(value)):
        value = padded[1] + padded[2]
    return type(node)(node.tag, value, node.start_mark, node.end_mark)


def _holds_settings(key: yaml.Node) -> bool:
    return str(key.value).lower().partition(".")[0] in SETTINGS


def _text(node: yaml.Node) -> yaml.Node:
    """Leaves alone `<<`, and a tag of the user's that is to be refused."""
    guessed = node.tag.removeprefix(_TAG) in ("null", "bool", "int", "float", "timestamp", "value")
    if not (guessed and isinstance(node, yaml.ScalarNode)):
        return node
    return yaml.ScalarNode(f"{_TAG}str", node.value, node.start_mark, node.end_mark)


class _Loader(yaml.CSafeLoader):
    """Refuses a repeated key, of which plain YAML would silently keep the last."""

    def construct_document(self, node: yaml.Node) -> Any:
        return super().construct_document(_as_typed(node))

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' is given twice; merge the two",
                    problem_mark=key.start_mark,
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# Plain YAML reads 1e-4 as text. The pattern is too short to take a checksum for a number.
_EXPONENT = re.compile(r"[-+]?(\d{1,6}(\.\d*)?|\.\d+)[eE][-+]?\d{1,2}$")
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT, list("-+.0123456789"))


def read_small(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is above the limit of {MAX_BYTES:,} bytes. Split it, or move it.")
    return content


def read_yaml(path: Path) -> dict[str, Any]:
    return parse_yaml(read_small(path), path)


def parse_yaml(content: bytes, path: Path | str) -> dict[str, Any]:
    try:
        _check_size(content)
        data = yaml.load(content, _Loader)
    except (yaml.YAMLError, ValueError) as error:  # the latter for a date such as 2024-13-01
        reason = str(error).replace('in "<byte string>", ', "at ")
        raise InputError(
            f"{path} is not valid YAML in UTF-8: {reason}{_hint(content, error)}"
        ) from None
    if not isinstance(data, dict):
        raise InputError(f"{path} must hold 'key: value' lines.")
    return data


def _hint(content: bytes, error: Exception) -> str:
    """YAML's own messages do not name a character that cannot be seen."""
    marks = (getattr(error, name, None) for name in ("context_mark", "problem_mark"))
    lines = content.decode(errors="replace").split("\n")
    for row in [mark.line for mark in marks if mark]:
        for number, line in list(enumerate(lines, start=1))[max(row - 1, 0) : row + 1]:
            found = _STRAY.search(line)
            if found:
                return f"\nLine {number} has {_STRAYS[found[0]]}."
    return ""


def _check_size(content: bytes) -> None:
    """Before anything is built, because a few lines of aliases can stand for billions of values."""
    count = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []  # each enclosing collection's anchor and start
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.AliasEvent):
            # An alias inside its own anchor never ends.
            endless = any(anchor == event.anchor for anchor, _ in opened)
            count += MAX_VALUES if endless else sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        elif isinstance(event, yaml.NodeEvent):
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, count))
            count += 1
        if count > MAX_VALUES or len(opened) > MAX_DEPTH:
            raise ValueError(
                f"it is above the limit of {MAX_VALUES:,} values in {MAX_DEPTH} levels"
            )
