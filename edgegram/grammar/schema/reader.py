"""Reads a schema into a formula."""

from __future__ import annotations

from collections.abc import Iterator, Set
from typing import Any

from edgegram.errors import GrammarError
from edgegram.grammar.regex import pattern_text
from edgegram.grammar.schema import drafts
from edgegram.grammar.schema.backtracking import can_run
from edgegram.grammar.schema.constants import listed, spellable
from edgegram.grammar.schema.formula import UNKNOWN, Formulas, unlink
from edgegram.grammar.schema.keywords import read_names, read_types
from edgegram.grammar.schema.limits import MAX_DEPTH, MAX_SUBSCHEMAS, Gaps
from edgegram.grammar.schema.nodes import ANYTHING, NO_VALUE, Compound, Link, Node, Not
from edgegram.grammar.schema.notes import Notes
from edgegram.grammar.schema.references import Context, Place, Resolver, escape
from edgegram.grammar.schema.shapes import ObjectShape, Strings, constraining, only
from edgegram.grammar.schema.unevaluated import read_unevaluated

_ONLY_TYPE = frozenset({"type"})
_ONLY_REF = frozenset({"$ref"})


class Reader:
    """Reads only what the root can reach. `targets` says where each reference led."""

    def __init__(self, resolver: Resolver, formulas: Formulas, gaps: Gaps) -> None:
        self.resolver = resolver
        self.formulas = formulas
        self.gaps = gaps
        self.notes = Notes()
        self.targets: dict[tuple[str, str], str] = {}
        self._nodes: dict[tuple[str, Context], Node] = {}
        self._plain_types: dict[tuple[str, int], Node] = {}
        self._followed: dict[tuple[str, str, Context], Place] = {}
        self._patterns: dict[str, Strings | None] = {}
        self._links: dict[tuple[str, Context], Link] = {}
        self._unread: list[tuple[Link, Place]] = []
        self._depth = 0

    def read_root(self) -> Node:
        root = self.read(self.resolver.root)
        if root is ANYTHING:
            self.notes.nothing_is_enforced()
        while self._unread:  # a loop, so that a long chain of references needs no stack
            link, place = self._unread.pop()
            target = self.read(place)
            if unlink(target) is link:
                raise _endless(link)
            link.target = target
        checked: dict[Node, bool] = {}
        for link in self._links.values():
            _refuse_cycles(link, checked)
        return unlink(root)

    def read(self, place: Place) -> Node:
        schema = place.schema
        if not isinstance(schema, dict):
            if isinstance(schema, bool):
                return ANYTHING if schema else NO_VALUE
            hint = f'write {{"type": "{schema}"}}' if isinstance(schema, str) else None
            raise GrammarError(f"{place.pointer} must be a schema: an object, true or false", hint)
        keywords = self.keywords(place)
        self.notes.look_at(place, keywords)
        if keywords == _ONLY_TYPE and isinstance(schema["type"], str):  # most subschemas
            plain = schema["type"], place.context.draft
            if plain not in self._plain_types:
                self._plain_types[plain] = read_types(self, place, keywords)[0]
            return self._plain_types[plain]
        if keywords == _ONLY_REF:
            return self._link(place, "$ref")
        key = place.pointer, place.context
        if key not in self._nodes:
            self._depth += 1
            if self._depth > MAX_DEPTH:
                raise GrammarError(f"{place.pointer[:60]}... is nested more than {MAX_DEPTH} deep")
            if len(self._nodes) > MAX_SUBSCHEMAS:
                raise GrammarError(f"# has more than {MAX_SUBSCHEMAS:,} subschemas")
            self._nodes[key] = self._read_keywords(place, keywords)
            self._depth -= 1
        return self._nodes[key]

    def keywords(self, place: Place) -> Set[str]:
        """Those that constrain values at `place`."""
        draft = place.context.draft
        if draft <= drafts.DRAFT_7 and "$ref" in place.schema:
            return _ONLY_REF
        return drafts.KEYWORDS[draft].intersection(place.schema)

    def child(self, place: Place, keyword: str) -> Place:
        pointer = f"{place.pointer}/{keyword}"
        return self.resolver.enter(place.schema[keyword], pointer, place.context)

    def branches(self, place: Place, keyword: str) -> list[Place]:
        pointer, schemas = f"{place.pointer}/{keyword}", place.schema[keyword]
        if not isinstance(schemas, list | tuple):
            raise GrammarError(f"{pointer} must be a list of schemas")
        enter = self.resolver.enter
        return [enter(each, f"{pointer}/{i}", place.context) for i, each in enumerate(schemas)]

    def named(self, place: Place, keyword: str) -> Iterator[tuple[str, Place]]:
        if keyword not in place.schema:
            return
        pointer, schemas = f"{place.pointer}/{keyword}", place.schema[keyword]
        if not isinstance(schemas, dict):
            raise GrammarError(f"{pointer} must be an object that maps names to schemas")
        for name, schema in schemas.items():
            inner = f"{pointer}/{escape(spellable(name, pointer))}"
            yield name, self.resolver.enter(schema, inner, place.context)

    def follow(self, place: Place, keyword: str) -> Place:
        key = keyword, str(place.schema[keyword]), place.context
        if key not in self._followed:
            self._followed[key] = self.resolver.follow(place, keyword)
        target = self._followed[key]
        self.targets[place.pointer, keyword] = target.pointer
        return target

    def leave_pattern(self, pattern: str, pointer: str, error: GrammarError) -> None:
        """Only a pattern that can be checked afterwards may be left out."""
        if not can_run(pattern):
            raise GrammarError(f"{pointer} cannot be enforced: {error.message}", error.hint)
        self.gaps.leave_for(pointer, error)

    def matching(self, pattern: str) -> Strings | None:
        if pattern not in self._patterns:
            self.gaps.count_states(0)
            text = pattern_text(pattern)
            self.gaps.count_states(len(text.dfa.edges) if text else 0)
            self._patterns[pattern] = Strings(text) if text else None
        return self._patterns[pattern]

    def keys_matching(self, pattern: str, pointer: str) -> Node:
        try:
            shape = self.matching(pattern)
        except GrammarError as error:
            self.leave_pattern(pattern, pointer, error)
            return UNKNOWN
        return self.formulas.atom(only(shape), pointer) if shape else NO_VALUE

    def objects(self, shape: ObjectShape, pointer: str) -> Node:
        """Asks objects for `shape`, and lets other types pass."""
        return self.formulas.atom(constraining(self.formulas.intern(shape)), pointer)

    def _link(self, place: Place, keyword: str) -> Node:
        target = self.follow(place, keyword)
        key = target.pointer, target.context
        if key not in self._links:
            self._links[key] = Link(target.pointer)
            self._unread.append((self._links[key], target))
        return self._links[key]

    def _read_keywords(self, place: Place, keywords: Set[str]) -> Node:
        own = [] if keywords <= drafts.LOGIC_KEYWORDS else read_types(self, place, keywords)
        if len(own) == 1 and keywords.isdisjoint(drafts.LOGIC_KEYWORDS):
            return own[0]
        parts: list[Node] = []
        for keyword in place.schema:  # in the schema's order, which generation keeps
            if keyword == "properties":
                parts += own
            elif keyword in keywords and keyword in drafts.LOGIC_KEYWORDS:
                parts += self._read_logic(place, keyword)
        parts += own
        parts += read_unevaluated(self, place, keywords)
        return self.formulas.all_of(parts, place.pointer)

    def _read_logic(self, place: Place, keyword: str) -> list[Node]:
        formulas, pointer = self.formulas, f"{place.pointer}/{keyword}"
        value: Any = place.schema[keyword]
        if keyword in drafts.REFERENCES:
            return [self._link(place, keyword)]
        if keyword in drafts.DEPENDENCIES:
            return [self._dependency(name, child) for name, child in self.named(place, keyword)]
        match keyword:
            case "const":
                return [listed(formulas, [value], pointer)]
            case "enum":
                if not isinstance(value, list | tuple):
                    raise GrammarError(f"{pointer} must be a list of values")
                return [listed(formulas, value, pointer)]
            case "allOf":
                return [self.read(branch) for branch in self.branches(place, keyword)]
            case "anyOf":
                return [formulas.any_of(map(self.read, self.branches(place, keyword)), pointer)]
            case "oneOf":
                return [formulas.one_of(map(self.read, self.branches(place, keyword)), pointer)]
            case "not":
                return [formulas.negate(self.read(self.child(place, keyword)), pointer)]
            case "if" if "then" in place.schema or "else" in place.schema:
                return [self._conditional(place, pointer)]
        return []

    def _conditional(self, place: Place, pointer: str) -> Node:
        formulas = self.formulas
        test, then, otherwise = (
            self.read(self.child(place, keyword)) if keyword in place.schema else ANYTHING
            for keyword in ("if", "then", "else")
        )
        passed = formulas.all_of((test, then), pointer)
        failed = formulas.all_of((formulas.negate(test, pointer), otherwise), pointer)
        return formulas.any_of((passed, failed), pointer)

    def _dependency(self, name: str, place: Place) -> Node:
        pointer = place.pointer
        if isinstance(place.schema, list | tuple):
            dependent = self.objects(
                ObjectShape(required=read_names(place.schema, pointer)), pointer
            )
        else:
            dependent = self.read(place)
        # Not "present and dependent": overlapping options can absorb each other, and stay few.
        allowed = self.objects(ObjectShape({name: ANYTHING}), pointer)
        absent = self.objects(ObjectShape({name: NO_VALUE}), pointer)
        return self.formulas.any_of((self.formulas.both(allowed, dependent), absent), pointer)


def _refuse_cycles(node: Node, finished: dict[Node, bool]) -> None:
    """A reference may lead back to itself only through a property or an item."""
    if node in finished:
        if not finished[node]:
            raise _endless(node)
        return
    finished[node] = False
    if isinstance(node, Compound):
        for part in node.parts:
            _refuse_cycles(part, finished)
    elif isinstance(node, Not):
        _refuse_cycles(node.part, finished)
    elif isinstance(node, Link):
        _refuse_cycles(unlink(node), finished)
    finished[node] = True


def _endless(node: Node) -> GrammarError:
    return GrammarError(
        f"{node.pointer} is defined by a reference to itself",
        "a recursive $ref must stand inside a property or an item",
    )
