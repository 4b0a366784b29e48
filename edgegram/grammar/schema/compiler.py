"""JSON Schema to grammar rules: read, solve, emit."""

from __future__ import annotations

import json
import logging
import os
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from edgegram.errors import GrammarError
from edgegram.grammar.ir import Rules
from edgegram.grammar.schema.bundle import bundle
from edgegram.grammar.schema.containers import value_of
from edgegram.grammar.schema.emitter import Emitter
from edgegram.grammar.schema.emptiness import Emptiness
from edgegram.grammar.schema.formula import Formulas
from edgegram.grammar.schema.limits import MAX_DEPTH, MAX_SCHEMA_CHARACTERS, Gaps
from edgegram.grammar.schema.nodes import Node
from edgegram.grammar.schema.python_types import is_class_of_fields, schema_of
from edgegram.grammar.schema.reader import Reader
from edgegram.grammar.schema.references import Resolver, is_dynamic
from edgegram.grammar.schema.shapes import ObjectShape
from edgegram.grammar.schema.solver import Solver

_log = logging.getLogger("edgegram")


class CompiledSchema(NamedTuple):
    rules: Rules
    schema: Any  # with the files that it refers to copied in
    unenforced: tuple[str, ...]  # what `lenient` left out: a pointer, then why
    annotations: tuple[str, ...]  # the pointers of unknown keywords and formats


def as_schema(schema: Any) -> Any:
    """The JSON Schema of a class or a pydantic type adapter. Anything else is returned as it is."""
    if is_class_of_fields(schema):
        return schema_of(schema)
    export = getattr(schema, "model_json_schema", None) or getattr(schema, "json_schema", None)
    if not callable(export):
        return schema
    try:
        return export()
    except Exception as error:  # pydantic is not ours to import, and models run their own code
        raise GrammarError(f"{schema!r} has no JSON Schema: {error}") from error


def compile_schema(
    schema: Any,
    *,
    narrow: bool = False,
    spaced: bool = False,
    lenient: bool = False,
    path: str | os.PathLike[str] | None = None,
) -> CompiledSchema:
    """`narrow` is the form for generation. `path` lets references reach the files beside it."""
    file = None if path is None else Path(path)
    try:
        return _compile(as_schema(schema), narrow, spaced, lenient, file)
    except GrammarError as error:
        message, hint = error.message, error.hint
    except RecursionError:
        message = "# is nested too deeply"
        hint = f"keep schemas, and chains of required references, within {MAX_DEPTH} levels"
    raise GrammarError(f"{file}: {message}" if file else message, hint)


def _compile(
    schema: Any, narrow: bool, spaced: bool, lenient: bool, path: Path | None
) -> CompiledSchema:
    formulas, gaps = Formulas(), Gaps(lenient)
    resolver = Resolver(schema, path, is_dynamic(_as_text(schema)))
    reader = Reader(resolver, formulas, gaps)
    root = reader.read_root()
    solver = Solver(formulas, gaps)
    emptiness = Emptiness(solver)
    if not emptiness.possible(root):
        raise _unsatisfiable(solver, emptiness, root)
    rules = Emitter(solver, emptiness, narrow, spaced).emit(root)
    for warning in reader.notes.warnings.values():
        _log.warning("%s", warning)
    for message in gaps.messages.values():
        _log.warning("left out of the grammar: %s", message)
    for annotation in reader.notes.annotations:
        _log.debug("%s is an annotation", annotation)
    return CompiledSchema(
        rules,
        schema if resolver.stands_alone else bundle(resolver, reader.targets),
        tuple(gaps.messages.values()),
        tuple(reader.notes.annotations),
    )


def _as_text(schema: Any) -> str:
    if not isinstance(schema, dict | bool):
        raise GrammarError(
            f"a schema is an object, true or false, not {type(schema).__name__}",
            "parse JSON text first, with json.loads" if isinstance(schema, str) else None,
        )
    try:
        text = json.dumps(schema, default=_decimal_text)
    except (TypeError, ValueError) as error:
        raise GrammarError(f"the schema is not JSON: {error}") from None
    if len(text) > MAX_SCHEMA_CHARACTERS:
        raise GrammarError(f"the schema is longer than {MAX_SCHEMA_CHARACTERS:,} characters")
    return text


def _decimal_text(value: object) -> str:
    if not isinstance(value, Decimal):
        raise TypeError(f"it holds a {type(value).__name__}")
    return str(value)


def _unsatisfiable(solver: Solver, emptiness: Emptiness, node: Node) -> GrammarError:
    """Follows required properties down to the one that has no value."""
    names, seen = [], {node}
    while len(shapes := solver.shapes(node)) == 1 and isinstance(shapes[0], ObjectShape):
        members = ((name, value_of(solver, shapes[0], name)) for name in shapes[0].required)
        name, child = next((m for m in members if not emptiness.possible(m[1])), ("", None))
        if child is None:
            break
        names.append(name)
        if child in seen:
            return GrammarError(
                f"#: nothing satisfies the schema: the required {'.'.join(names)!r} never ends",
                "make the property optional, or let it be null",
            )
        seen.add(child)
        node = child
    cause = f": the required {'.'.join(names)!r} can have no value" if names else ""
    return GrammarError(
        f"#: nothing satisfies the schema{cause}",
        "look for bounds, types or an enum that contradict each other",
    )
