"""Sorts an object's undeclared keys into classes that its rules and needs treat alike."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from edgegram.errors import GrammarError
from edgegram.grammar import dfa
from edgegram.grammar.ir import ANY_TEXT, REJECT, CharDfa, Text
from edgegram.grammar.lengths import bounded_text, text_dfa
from edgegram.grammar.schema.limits import Gaps
from edgegram.grammar.schema.nodes import NO_VALUE, Node
from edgegram.grammar.schema.shapes import ANY_STRING, Constants, KeyRule, Strings, lower
from edgegram.grammar.schema.solver import Solver

_MOST_COUNTED = 2500  # states and characters


class KeyClass(NamedTuple):
    value: Node
    needs: frozenset[int]  # the needs whose keys hold this class


@dataclass(frozen=True, slots=True)
class KeyClasses:
    """The labels of `dfa` index `classes`. It says nothing true of `named`: declare those."""

    dfa: CharDfa
    least: int
    most: int | None
    classes: tuple[KeyClass, ...]
    named: tuple[str, ...]

    def text(self, labels: list[int]) -> Text | None:
        """The keys of some classes, each labelled with its position in `labels`."""
        if not labels:
            return None
        automaton = self.dfa
        if labels != list(range(len(self.classes))):
            positions = {label: position for position, label in enumerate(labels)}
            new = [positions.get(label, REJECT) for label in range(len(self.classes))]
            automaton = dfa.relabel(automaton, new)
        return bounded_text(automaton, self.least, self.most)


def classify_keys(
    solver: Solver,
    rules: tuple[KeyRule, ...],
    needed: tuple[Node, ...],
    without: Collection[str] = (),
) -> KeyClasses:
    """The keys `without` fall in a class that no value satisfies."""
    named: dict[str, None] = {}
    least, most = 0, None
    automata = []
    for index, keys in enumerate([*(rule.exempt for rule in rules), *needed]):
        texts = []
        for shape in solver.restrict(ANY_STRING, keys):
            if isinstance(shape, Strings):
                texts.append(shape.text)
                named.update(dict.fromkeys(sorted(shape.excluded)))
            elif isinstance(shape, Constants):
                named.update(dict.fromkeys(shape.values))
        if len(texts) == 1 and index < len(rules) and rules[index].value is NO_VALUE:
            # Every key must obey this one, so its lengths can stay out of the automaton.
            least, most = max(least, texts[0].min_length), lower(most, texts[0].max_length)
            automata.append(texts[0].dfa)
        else:
            automata.append(reduce(dfa.union, map(text_dfa, texts)) if texts else dfa.NO_TEXT)
    automata.append(dfa.from_literals(without) if without else dfa.NO_TEXT)
    product, memberships = _partition(automata, solver.gaps)
    classes = []
    for inside in memberships:
        values = [rule.value for index, rule in enumerate(rules) if index not in inside]
        value = NO_VALUE if len(automata) - 1 in inside else solver.formulas.all_of(values)
        needs = frozenset(index for index in range(len(needed)) if len(rules) + index in inside)
        classes.append(KeyClass(value, needs))
    if (least or most is not None) and sum(found.value is not NO_VALUE for found in classes) > 1:
        # The search for an ending aims at the cheapest class that the automaton can reach, and
        # is lost if the bounds rule that class out. An automaton that counts hides nothing.
        counted = least if most is None else most
        if len(product.edges) + counted <= _MOST_COUNTED:
            with suppress(GrammarError):
                product, least, most = dfa.restrict_length(product, least, most), 0, None
    return KeyClasses(product, least, most, tuple(classes), tuple(named))


def _partition(automata: list[CharDfa], gaps: Gaps) -> tuple[CharDfa, list[frozenset[int]]]:
    """As `dfa.classify`, but repeated automata, and those for all or nothing, cost nothing."""
    distinct = [each for each in dict.fromkeys(automata) if each not in (ANY_TEXT, dfa.NO_TEXT)]
    product, memberships = ANY_TEXT, [frozenset[int]()]
    if distinct:
        gaps.count_states(0)
        product, memberships = dfa.classify(distinct)
        gaps.count_states(len(product.edges))
    accepting = [{ANY_TEXT, *(distinct[index] for index in inside)} for inside in memberships]
    return product, [
        frozenset(index for index, automaton in enumerate(automata) if automaton in found)
        for found in accepting
    ]
