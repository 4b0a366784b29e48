"""YAML 1.2 as JSON data. Keys and dates stay text, as OpenAPI asks, and no number is rounded."""

import re
from typing import Any

from ruamel.yaml import YAML, MappingNode, ScalarNode
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from edgegram.errors import UsageError
from edgegram.files import exact_json

# Aliases can make a short file stand for an enormous value.
_MOST_VALUES = 1_000_000
_TAG = "tag:yaml.org,2002:"
_HINTS = {r"'\t'": "indent YAML with spaces, not tabs", "'`'": "remove the Markdown fence"}


class _JsonOnly(SafeConstructor):
    def flatten_mapping(self, node: Any) -> None:
        for key, _ in node.value:
            if not isinstance(key, ScalarNode):
                raise ValueError(f"the key on line {key.start_mark.line + 1} is not a string")
            if key.tag != f"{_TAG}merge":
                key.tag = f"{_TAG}str"
        super().flatten_mapping(node)

    def untagged(self, node: Any) -> Any:
        if isinstance(node, ScalarNode):
            return node.value
        build = self.construct_mapping if isinstance(node, MappingNode) else self.construct_sequence
        return build(node, deep=True)

    def decimal(self, node: Any) -> Any:
        """`0x1F`, `1_000` and `.inf` stay text, as JSON has no such numbers."""
        if re.fullmatch(r"[-+]?[0-9]{1,4000}", node.value):
            return int(node.value)
        is_number = re.fullmatch(r"[-+]?[0-9.]+([eE][-+]?[0-9]+)?", node.value)
        return exact_json.number(node.value) if is_number else node.value


_JsonOnly.yaml_constructors = {
    None: _JsonOnly.untagged,
    **{_TAG + name: _JsonOnly.decimal for name in ("int", "float")},
    **{
        _TAG + x: SafeConstructor.yaml_constructors[_TAG + x]
        for x in ("null", "bool", "map", "seq")
    },
}


def parse_yaml(text: str, name: str) -> Any:
    # Text copied from a web page has these where YAML needs spaces, and would parse as other data.
    text = re.sub(r"^[ \xa0-]+|:\xa0", lambda run: run[0].replace("\xa0", " "), text, flags=re.M)
    parser = YAML(typ="safe", pure=True)
    parser.Constructor = _JsonOnly
    try:
        value = parser.load(text)
        if _size(value, {}) > _MOST_VALUES:
            raise ValueError(f"expands to over {_MOST_VALUES:,} values")
        return value
    except MarkedYAMLError as error:
        mark = error.problem_mark
        where = f"{name}:{mark.line + 1}:{mark.column + 1}" if mark else name
        cause = ", ".join(filter(None, [error.context, error.problem]))
        hint = next((hint for found, hint in _HINTS.items() if found in cause), None)
        raise UsageError(f"{where}: not valid YAML: {cause}", hint) from None
    except (YAMLError, ValueError, KeyError) as error:
        raise UsageError(f"{name}: {error}") from None
    except RecursionError:
        raise UsageError(f"{name} is nested too deeply, or an alias holds itself") from None


def _size(value: Any, known: dict[int, int]) -> int:
    if isinstance(value, dict | list) and id(value) not in known:
        members = value.values() if isinstance(value, dict) else value
        known[id(value)] = 1 + sum(_size(member, known) for member in members)
    return known.get(id(value), 1)
