"""Reads the one-line notation for an object's schema: `name!, age int, tags str[], mood a|b`."""

from __future__ import annotations

import re
from typing import Any

from edgegram.grammar.scanner import MAX_DEPTH, Scanner, suggest

Schema = dict[str, Any]

_JSON_TYPES = {
    "str": "string",
    "string": "string",
    "int": "integer",
    "integer": "integer",
    "float": "number",
    "number": "number",
    "bool": "boolean",
    "boolean": "boolean",
}
_FORMATS = {
    **{name: name for name in ("date", "time", "date-time", "duration", "email", "uri", "uuid")},
    "datetime": "date-time",
    "url": "uri",
}
_TYPES: dict[str, Schema] = {
    **{name: {"type": json_type} for name, json_type in _JSON_TYPES.items()},
    **{name: {"type": "string", "format": format_} for name, format_ in _FORMATS.items()},
}
_GROUNDING = {"=": True, "~": False}
_MAX_NESTING = MAX_DEPTH // 10

_BLANKS = re.compile(r"[^\S\r\n]*")
_SEPARATORS = re.compile(r"[\s,]*")
_NAME = re.compile(r"""[^\s,:!=~|\[\]{}()"'?<>;*\ud800-\udfff]+""")
_QUOTED = re.compile(r'"([^"\r\n\ud800-\udfff]*)"')
_WORDS = re.compile(r'[^\s,:!=~|\[\]{}()"\ud800-\udfff]+(?: +[^\s,:!=~|\[\]{}()"\ud800-\udfff]+)*')
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_MARKS = re.compile(r"[^\S\r\n]*[!=~]")
_HINT = re.compile(r"[^,\r\n]*")
_NESTED_HINT = re.compile(r"[^,\r\n}]*")
_QUOTED_HINT = re.compile(_QUOTED.pattern + r"(?=[^\S\r\n]*(?:[,}\r\n]|\Z))")

_EXAMPLE = "fields read: name!, age int, tags str[], mood happy|sad, email: a hint"


def parse_shorthand(text: str) -> Schema:
    """Every field is required, and may be null unless it is marked with `!`."""
    parser = _Parser(text, "<shorthand>")
    schema = parser.fields(depth=0)
    if parser.peek():
        raise parser.error("this '}' closes nothing")
    return schema


class _Parser(Scanner):
    def fields(self, depth: int) -> Schema:
        properties: Schema = {}
        self.match(_SEPARATORS)
        while not properties or self.peek() not in "}":
            start = self.position
            name = self.field_name()
            if name in properties:
                raise self.error(f"the field '{name}' is given twice", at=start)
            properties[name] = self.field(depth)
            if self.peek() not in ",\r\n}":
                raise self.expected("',' before the next field", _EXAMPLE)
            self.match(_SEPARATORS)
        return {
            "type": "object",
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        }

    def field_name(self) -> str:
        if quoted := self.match(_QUOTED):
            return quoted[1]
        if name := self.match(_NAME):
            return name[0]
        raise self.expected("a field's name", _EXAMPLE)

    def field(self, depth: int) -> Schema:
        marks = self.marks("")
        schema = self.value(depth)
        marks = self.marks(marks)
        if "!" not in marks:
            schema["type"] = [schema["type"], "null"]
            if "enum" in schema:
                schema["enum"].append(None)
        if hint := self.hint(depth):
            schema["description"] = hint
        for mark in marks.replace("!", ""):
            schema["x-grounded"] = _GROUNDING[mark]
        return schema

    def marks(self, marks: str) -> str:
        """They may follow the name or the type."""
        while mark := self.match(_MARKS):
            marks += mark[0][-1]
            if _GROUNDING.keys() <= set(marks):
                hint = "= copies the value from the input, and ~ leaves it free"
                raise self.error("a field cannot have both = and ~", hint, self.position - 1)
        self.match(_BLANKS)
        return marks

    def value(self, depth: int) -> Schema:
        start = self.position
        self.check_nesting(depth)
        if self.take("{"):
            schema = self.fields(depth + 1)
            if not self.take("}"):
                raise self.error("this '{' is never closed", at=start)
        else:
            schema = self.scalar()
        self.match(_BLANKS)
        while self.take("[]"):
            depth += 1
            self.check_nesting(depth)
            schema = {"type": "array", "items": schema}
        return schema

    def check_nesting(self, depth: int) -> None:
        if depth > _MAX_NESTING:
            raise self.error(f"fields nest more than {_MAX_NESTING} deep", "use a JSON Schema")

    def scalar(self) -> Schema:
        start = self.position
        if self.take("("):
            options = self.options()
            if not self.take(")"):
                raise self.expected("'|' or ')'")
        elif self.peek() in ",:[}\r\n":
            return {"type": "string"}
        else:
            options = self.options()
        if '"' not in self.text[start : self.position]:
            if len(options) == 1:
                return self.named_type(options[0], start)
            if "null" in options or set(options) <= {*_JSON_TYPES, "None"}:
                hint = "any field may be null unless marked with !; quote words meant as choices"
                raise self.error("'|' joins choices, not types or null", hint, start)
            if all(map(_INTEGER.fullmatch, options)):
                return {"type": "integer", "enum": list(dict.fromkeys(map(int, options)))}
        return {"type": "string", "enum": list(dict.fromkeys(options))}

    def options(self) -> list[str]:
        options: list[str] = []
        while not options or self.take("|"):
            self.match(_BLANKS)
            if quoted := self.match(_QUOTED):
                options.append(quoted[1])
            elif words := self.match(_WORDS):
                options.append(words[0])
            else:
                raise self.expected("a choice" if options else "a type", _EXAMPLE)
            self.match(_BLANKS)
        return options

    def named_type(self, name: str, start: int) -> Schema:
        if name.lower() in _TYPES:
            return dict(_TYPES[name.lower()])
        hint = suggest(name, _TYPES) or (
            "the types are str, int, float, bool, date, time, datetime, duration, email, url, uuid"
            " and a|b, each also with []. A hint goes after ':', and a name with spaces, or a hint"
            " with commas, in double quotes"
        )
        raise self.error(f"unknown type '{name}'", hint, start)

    def hint(self, depth: int) -> str:
        if not self.take(":"):
            return ""
        self.match(_BLANKS)
        if quoted := self.match(_QUOTED_HINT):
            self.match(_BLANKS)
            return quoted[1]
        plain = self.match(_NESTED_HINT if depth else _HINT)
        return plain[0].strip() if plain else ""
