"""The last word on an output: the user's own schema, neither narrowed nor put inside another."""

import json
from collections.abc import Callable
from typing import Any

from edgegram.errors import GrammarError, RecordError
from edgegram.files import exact_json
from edgegram.grammar.grammar import Grammar
from edgegram.grammar.schema.outline import Outline
from edgegram.grounding.position import Position
from edgegram.grounding.values import Path, pointer, spell, value_at
from edgegram.tasks.schemas import quietly

_plain = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def _spelt(value: Any) -> str:
    try:
        return _plain(value)
    except TypeError:
        return exact_json.dumps(value, ensure_ascii=False, allow_nan=False)


class Check:
    """With `is_list`, a value is a list, and `schema` is that of each item."""

    def __init__(self, schema: Any, is_list: bool = False) -> None:
        self._schema, self._is_list = schema, is_list
        self._validate: Callable[[Any], str | None] | None = None
        self._wide: Grammar | None
        try:
            with quietly():
                self._wide = Grammar.from_schema(schema, lenient=True)
        except GrammarError:  # Keys in any order can pass a limit that the generation form keeps.
            self._wide = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_validate": None}

    def load(self) -> None:
        """Do now what the first check would, so that no record waits for it."""
        if self._wide:
            self._wide.matches("")

    def enforce(self, value: Any) -> None:
        if problem := self.mismatch(value):
            raise RecordError(f"the result breaks the schema: {problem}")

    def mismatch(self, value: Any) -> str | None:
        """Why `value`, as it would be written, breaks the schema; or None."""
        if not self._is_list:
            return self._mismatch(value, ())
        problems = (self._mismatch(item, (index,)) for index, item in enumerate(value))
        return next(filter(None, problems), None)

    def _mismatch(self, value: Any, base: Path) -> str | None:
        try:
            text = _spelt(value)
        except (TypeError, ValueError) as error:
            return f"it is not JSON: {error}"
        index = self._wide.first_mismatch(text) if self._wide else None
        # jsonschema is slow to import, so it is asked only where the grammar does not vouch.
        if self._wide and index is None and not self._wide.unenforced:
            return None
        if (problem := self._validator()(exact_json.loads(text))) is None:
            return None
        if index is None:
            return pointer(base) + (problem if problem[0] == "/" or not base else f": {problem}")
        return self._describe(text, index, value, base)

    def _validator(self) -> Callable[[Any], str | None]:
        from edgegram.grammar.schema.validation import checker

        self._validate = self._validate or checker(self._schema)
        return self._validate

    def _describe(self, text: str, index: int, value: Any, base: Path) -> str:
        path = Position(text[:index].encode(errors="replace")).path
        root = Outline.of(self._schema)
        for depth in range(len(path), -1, -1):
            try:
                inner = value_at(value, path[:depth])
            except LookupError:
                continue
            required = root.at(path[:depth]).required if isinstance(inner, dict) else []
            if missing := [key for key in required if key not in inner]:
                return f"{pointer((*base, *path[:depth], missing[0]))} is missing"
        shown = spell(text[max(0, index - 24) : index + 16])[1:-1].replace('\\"', '"')
        return f"{pointer((*base, *path)) or 'the value'} is not allowed, near {shown}"
