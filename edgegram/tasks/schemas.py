"""The form of a schema that is generated."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from edgegram.errors import UsageError
from edgegram.grammar.grammar import Grammar


def generation_grammar(schema: Any, lenient: bool, path: Any = None) -> Grammar:
    """The form of a schema that is generated: keys in order, and spaces as models write them."""
    if isinstance(schema, Grammar):
        if schema.kind != "schema":
            raise UsageError("extraction needs a JSON Schema", "use `generate` with a grammar")
        if schema._options["narrow"] and schema._options["spaced"]:
            return schema
        schema, lenient = schema.schema, lenient or bool(schema.unenforced)
    return Grammar.from_schema(schema, narrow=True, spaced=True, lenient=lenient, path=path)


@contextmanager
def quietly() -> Iterator[None]:
    """Drop this thread's notices, while a schema that has given them is compiled again."""
    log, thread = logging.getLogger("edgegram"), threading.get_ident()

    def is_from_elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != thread

    log.addFilter(is_from_elsewhere)
    try:
        yield
    finally:
        log.removeFilter(is_from_elsewhere)
