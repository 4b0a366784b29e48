"""Puts the values that were found into the shape of the schema."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from edgegram.grammar.schema.outline import Outline
from edgegram.grounding.values import Path
from edgegram.text.source import Span

_LEFT_OUT = object()


class Found(NamedTuple):
    value: Any
    span: Span | None
    confidence: float


Findings = dict[Path, Any]
"""A `Found` for a column's path, and for a list's path the findings of each of its items."""

_NOTHING = Found(None, None, 1.0)


@dataclass(frozen=True)
class Form:
    """An object if it has `members`, a list if it has an `item`, and else one value."""

    path: Path
    is_nullable: bool
    is_required: bool
    members: dict[str, "Form"] | None = None
    item: "Form | None" = None

    @classmethod
    def of(cls, outline: Outline, paths: list[Path], left_out: list[str]) -> "Form":
        """As deep as the columns' `paths` go, and without the root's keys that are `left_out`."""
        inner = {path[:depth] for path in paths for depth in range(len(path) + 1)}

        def form(outline: Outline, path: Path, is_required: bool) -> Form:
            members, item, is_nullable = None, None, outline.is_nullable
            if outline.types == {"array"}:
                has_items = (*path, 0) in inner
                item = (
                    form(outline.child(0), (*path, 0), True) if has_items else cls((), True, True)
                )
            elif outline.types == {"object"} and (
                path in inner or (is_required and not is_nullable)
            ):
                keys = (key for key in outline.keys if path or key not in left_out)
                members = {
                    x: form(outline.child(x), (*path, x), x in outline.required) for x in keys
                }
            return cls(path, is_nullable, is_required, members, item)

        return form(outline, (), True)

    def needs(self, path: Path) -> bool:
        """Whether every valid value has something at `path`."""
        inner = self.members.get(str(path[0])) if path and self.members else None
        is_needed = self.is_required and not self.is_nullable
        return is_needed and (not path or (inner is not None and inner.needs(path[1:])))

    @cached_property
    def _plain_members(self) -> list[tuple[str, Path]]:
        """All its members, if each is one value and is never left out. That is quicker to fill."""
        members = (self.members or {}).items()
        is_plain = all(
            each.members is None and each.item is None and (each.is_nullable or each.is_required)
            for _, each in members
        )
        return [(key, each.path) for key, each in members if is_plain]

    def filled(self, findings: Findings, at: Path, evidence: dict[Path, Found]) -> Any:
        """The value, which is `at` this path. Each of its leaves is added to `evidence`."""
        if self.item is not None:
            items = enumerate(findings.get(self.path, ()))
            return [self.item.filled(each, (*at, index), evidence) for index, each in items]
        found = findings.get(self.path, _NOTHING)
        if self._plain_members and not at:
            whole = {}
            for key, path in self._plain_members:
                evidence[path] = found = findings.get(path, _NOTHING)
                whole[key] = found.value
            return whole
        if self.members is not None:
            inside: dict[Path, Found] = {}
            value = {
                key: inner
                for key, member in self.members.items()
                if (inner := member.filled(findings, (*at, key), inside)) is not _LEFT_OUT
            }
            is_spare = bool(at) and (self.is_nullable or not self.is_required)
            if not is_spare or any(each.value is not None for each in inside.values()):
                evidence |= inside
                return value
            found = min(inside.values(), key=lambda each: each.confidence, default=_NOTHING)
        if found.value is None and not (self.is_nullable or self.is_required):
            return _LEFT_OUT
        evidence[at] = found
        return found.value
