"""Whole files that people write: grammars, schemas, tools and settings."""

import json
import re
from pathlib import Path
from typing import Any, NoReturn

from edgegram.errors import RecordError, UsageError
from edgegram.files import exact_json
from edgegram.files.textstream import open_text

MAX_FILE_CHARACTERS = 64_000_000

# (what the text holds where the JSON parser stopped, what to do about it)
_JSON_HINTS = [
    (r",?\s*[\]}]", "JSON allows no comma before a closing bracket"),
    (r"//|/\*|#", "JSON has no comments: remove them"),
    (r"['\u2018\u2019\u201c\u201d]", 'JSON strings take straight double quotes: "'),
    (r"```", "remove the Markdown fence around the JSON"),
    (r"True|False|None", "JSON spells these true, false and null"),
    (r"\xa0", "replace the no-break space with a plain one"),
]


def read_text(path: str | Path) -> str:
    """A file's text, whatever its encoding, with every line ending in \\n."""
    with open_text(path) as stream:
        chunks = []
        for chunk in stream.chunks():
            chunks.append(chunk)
            if stream.characters_read > MAX_FILE_CHARACTERS:
                raise UsageError(f"{stream.name} is over {MAX_FILE_CHARACTERS:,} characters long")
        try:
            return plain_newlines(stream.repair("".join(chunks)))
        except RecordError as error:
            raise UsageError(f"{stream.name} {error.message}", "save it as UTF-8 text") from None


def plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _refuse_constant(text: str) -> NoReturn:
    raise ValueError(f"{text} is not a number that JSON can hold")


def read_data(path: str | Path) -> Any:
    """The value in a JSON or YAML file. A number that a float would round is a `Decimal`."""
    text = read_text(path)
    if not text.strip():
        raise UsageError(f"{path} is empty")
    suffix = Path(path).suffix.lower()
    if suffix in (".yaml", ".yml") or (suffix != ".json" and text.lstrip()[0] not in "{["):
        from edgegram.files.yamlfile import parse_yaml

        return parse_yaml(text, str(path))
    return parse_json(text, str(path))


def parse_json(text: str, name: str, first_line: int = 1) -> Any:
    """Strict JSON: a repeated key or a number that is not finite is an error."""
    try:
        return json.loads(
            text,
            object_pairs_hook=exact_json.unique_keys,
            parse_float=exact_json.number,
            parse_constant=_refuse_constant,
        )
    except json.JSONDecodeError as error:
        where = f"{name}:{first_line + error.lineno - 1}:{error.colno}"
        raise UsageError(f"{where}: {json_fault(error)}", json_hint(error)) from None
    except ValueError as error:
        where = name if "\n" in text else f"{name}:{first_line}"
        raise UsageError(f"{where}: {error}") from None
    except RecursionError:
        raise UsageError(f"{name} is nested too deeply") from None


def json_fault(error: json.JSONDecodeError) -> str:
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    return f"not valid JSON: {cause[0].lower()}{cause[1:]}"


def json_hint(error: json.JSONDecodeError) -> str | None:
    rest = error.doc[error.pos : error.pos + 200]
    return next((hint for pattern, hint in _JSON_HINTS if re.match(pattern, rest)), None)
