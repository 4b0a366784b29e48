"""Works out which keys and values an object shape really allows, in the terms of `Members`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from edgegram.errors import GrammarError
from edgegram.grammar.ir import Text
from edgegram.grammar.lengths import count_texts, list_texts, text_accepts
from edgegram.grammar.schema.containers import meet_by_name, value_of
from edgegram.grammar.schema.keys import KeyClasses, classify_keys
from edgegram.grammar.schema.limits import MAX_ALTERNATIVES, MAX_LISTED
from edgegram.grammar.schema.nodes import Node
from edgegram.grammar.schema.shapes import KeyRule, Need, ObjectShape
from edgegram.grammar.schema.solver import Solver

_MAX_NEEDS = 30
_MAX_TAILS = 64
_ENDLESS = 2**40  # more keys than any text could use up


class Option(NamedTuple):
    """A value that a key may have, and the bits of the needs that it meets."""

    value: Node
    meets: int = 0


class ObjectPlan(NamedTuple):
    """Every option is possible. A declared key without options is forbidden."""

    shape: ObjectShape
    declared: dict[str, list[Option]]
    others: Text | None
    other_options: list[list[Option]]


class ObjectPlanner:
    """`possible` may wrongly say no while `Emptiness` iterates, so nothing it said is kept."""

    def __init__(self, solver: Solver, possible: Callable[[Node], bool]) -> None:
        self._solver = solver
        self._possible = possible
        self._classes: dict[tuple[tuple[KeyRule, ...], tuple[Node, ...]], KeyClasses] = {}

    def plans(self, shape: ObjectShape) -> Iterator[ObjectPlan]:
        """Plans, none of them empty, that together hold the values of `shape`."""
        waiting, seen = [shape], {shape}
        for option in waiting:
            if not self.required_fit(option):
                continue
            scarce = self._scarce_need(option)
            if scarce is None:
                if plan := self._plan(option):
                    yield plan
                continue
            for smaller in meet_by_name(self._solver, option, *scarce):
                if smaller not in seen:
                    seen.add(smaller)
                    waiting.append(smaller)
            if len(waiting) > MAX_ALTERNATIVES:
                raise GrammarError(f"its keys can fail in more than {MAX_ALTERNATIVES} ways")

    def required_fit(self, shape: ObjectShape) -> bool:
        if shape.most is not None and max(shape.least, len(shape.required)) > shape.most:
            return False
        return all(self._possible(value_of(self._solver, shape, name)) for name in shape.required)

    def _key_classes(self, shape: ObjectShape) -> KeyClasses:
        key = shape.rules, tuple(need.keys for need in shape.needs)
        if key not in self._classes:
            self._classes[key] = classify_keys(self._solver, *key)
        return self._classes[key]

    def _scarce_need(self, shape: ObjectShape) -> tuple[Need, list[str]] | None:
        """A need that only a few keys can meet, and those keys.

        The matcher tracks a need only if there is always room for one more key that meets it.
        """
        if len(shape.needs) > _MAX_NEEDS:
            raise GrammarError(f"its keys must fail more than {_MAX_NEEDS} schemas at once")
        for index, need in enumerate(shape.needs):
            keys = self._key_classes(shape)
            labels = [
                label
                for label, found in enumerate(keys.classes)
                if index in found.needs
                and self._possible(self._solver.formulas.both(found.value, need.value))
            ]
            text = keys.text(labels) if shape.most != len(shape.required) else None
            count = count_texts(text, _ENDLESS) if text else 0
            if count == _ENDLESS and shape.most is None:
                continue
            if count > MAX_LISTED:
                raise GrammarError(
                    "it asks for one of many keys or strings where there is room for only so many",
                    "remove maxProperties or maxItems, or list the candidates",
                )
            unnamed = list_texts(text, count) if text else []
            return need, [*dict.fromkeys([*_names(shape, keys), *unnamed])]
        return None

    def _plan(self, shape: ObjectShape) -> ObjectPlan | None:
        solver, keys = self._solver, self._key_classes(shape)
        declared = {}
        for name in _names(shape, keys):
            needs = [i for i, need in enumerate(shape.needs) if solver.admits(need.keys, name)]
            declared[name] = self._options(shape, value_of(solver, shape, name), needs)
        labels, others = self._undeclared(keys)
        endless = others is None or (others.max_length is None and all(others.dfa.edges))
        if others and not endless and (held := [n for n in declared if text_accepts(others, n)]):
            keys = classify_keys(solver, shape.rules, tuple(n.keys for n in shape.needs), held)
            labels, others = self._undeclared(keys)
        supply = count_texts(others, shape.least) if others and shape.least else 0
        if shape.least and sum(map(bool, declared.values())) + supply < shape.least:
            return None
        classes = [keys.classes[label] for label in labels] if others else []
        options = [self._options(shape, found.value, sorted(found.needs)) for found in classes]
        return ObjectPlan(shape, declared, others, options)

    def _undeclared(self, keys: KeyClasses) -> tuple[list[int], Text | None]:
        labels = [label for label, found in enumerate(keys.classes) if self._possible(found.value)]
        return labels, keys.text(labels)

    def _options(self, shape: ObjectShape, value: Node, needs: list[int]) -> list[Option]:
        if not self._possible(value):
            return []
        options = [Option(value)]
        for index in needs:
            wanted, bit = shape.needs[index].value, 1 << index
            for position, option in enumerate(list(options)):
                if self._solver.implies(option.value, wanted):
                    options[position] = Option(option.value, option.meets | bit)
                elif self._possible(narrowed := self._solver.formulas.both(option.value, wanted)):
                    options.append(Option(narrowed, option.meets | bit))
            if len(options) > _MAX_TAILS:
                raise GrammarError(f"one value can fail in more than {_MAX_TAILS} ways")
        return options


def _names(shape: ObjectShape, keys: KeyClasses) -> dict[str, None]:
    return dict.fromkeys([*shape.properties, *shape.required, *keys.named])
