"""YAML as JSON data.

Scalars follow YAML 1.2's core schema, as OpenAPI does. PyYAML's own rules are those of 1.1, which
would turn `enum: [yes, no, 12:30, 2024-01-01]` into booleans, a number and a date.
"""

import re
from typing import Any

import yaml

from edgegram.errors import UsageError
from edgegram.grammar import exact_json
from edgegram.grammar.exact_json import unique_keys

# Aliases can make a short file stand for an enormous value.
_MAX_VALUES = 1_000_000
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_HINTS = {r"'\t'": "indent YAML with spaces, not tabs", "'`'": "remove the Markdown fence"}
_INTEGER = re.compile(r"[-+]?[0-9]{1,4000}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


class _Loader(yaml.BaseLoader):
    """Tags every plain scalar "plain", so that quoted and `!!str` ones stay strings."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is yaml.ScalarNode and implicit[0]:
            return "plain"
        return super().resolve(kind, value, implicit)


def parse_yaml(text: str, name: str) -> Any:
    # Text copied from a web page has these where YAML needs spaces, and would parse as other data.
    text = re.sub(r"^[ \xa0-]+|:\xa0", lambda run: run[0].replace("\xa0", " "), text, flags=re.M)
    try:
        root = yaml.compose(text, _Loader)
        return None if root is None else _Converter().value(root)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = f"{name}:{mark.line + 1}:{mark.column + 1}" if mark else name
        cause = ", ".join(filter(None, [error.context, error.problem]))
        hint = next((hint for found, hint in _HINTS.items() if found in cause), None)
        raise UsageError(f"{where}: not valid YAML: {cause}", hint) from None
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{name}: {error}") from None
    except RecursionError:
        raise UsageError(f"{name} is nested too deeply, or an alias holds itself") from None


class _Converter:
    def __init__(self) -> None:
        self._count = 0

    def value(self, node: yaml.Node) -> Any:
        self._count += 1
        if self._count > _MAX_VALUES:
            raise ValueError(f"expands to over {_MAX_VALUES:,} values")
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node)
        return _plain_scalar(node.value) if node.tag == "plain" else node.value

    def _mapping(self, node: yaml.MappingNode) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        pairs = []
        for key, value_node in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise ValueError(f"the key on line {line} is not a string")
            value = self.value(value_node)
            if (key.tag, key.value) != ("plain", "<<"):
                pairs.append((key.value, value))
                continue
            for base in value if isinstance(value, list) else [value]:
                if not isinstance(base, dict):
                    raise ValueError(f"the << on line {line} can merge only mappings")
                merged = base | merged
        return merged | unique_keys(pairs)


def _plain_scalar(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return exact_json.number(text)
    return text
