"""Decides for each field whether its value is copied from the record or written by the model."""

import math
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from edgegram.grammar.schema.outline import Outline
from edgegram.grounding.examples import ExampleStats
from edgegram.grounding.field import Field, is_plain
from edgegram.grounding.layouts import layouts_of
from edgegram.grounding.option_index import OptionIndex
from edgegram.grounding.question import Features
from edgegram.grounding.scorer import Scorer, fitted
from edgegram.grounding.values import Path, column, name_words
from edgegram.text import english
from edgegram.text.moments import stated_today

_MOST_REMEMBERED = 4096
_MOST_ASKED = 64
# Each option of a class is read once about an empty text, so more would take too long.
MOST_CLASSES = 256
# Shares of the examples' values that are in their texts. A rating can be there by chance.
_HALF, _NEARLY_ALL = 0.5, 0.9
_COULD_BE_WRITTEN = 0.2


class Fields:
    """`ground` is True for all plain strings, False for none, and None to decide for each."""

    def __init__(
        self,
        schema: Any,
        ground: bool | None,
        examples: list[dict[str, Any]],
        instruction: str,
        is_call: bool = False,
    ) -> None:
        """In a call, an optional argument needs evidence, and is left out rather than null."""
        self._root, self._ground = Outline.of(schema), ground
        self.examples, self.instruction, self.is_call = ExampleStats(examples), instruction, is_call
        self.scorer = fitted(is_tuned=False)
        self.priors: dict[object, list[float]] = {}
        """What the model gives the options of a class when there is no text."""
        self._today = stated_today(instruction)
        self._is_told_to_write = bool(english.ASKS_TO_WRITE.search(instruction))
        self._known: dict[Path, Field] = {}
        self._labels: dict[Path, frozenset[str]] = {}
        self._likeness: dict[Path, float] = {}
        self._indexes: dict[Path, OptionIndex] = {}

    def use(self, scorer: Scorer, likeness_to_comments: dict[Path, float]) -> None:
        """Take a model's weights, and how much it takes each field for a comment on the text."""
        self.scorer, self._likeness = scorer, likeness_to_comments
        self._known.clear()
        vars(self).pop("classes", None)
        # So that no record waits for these.
        _ = self.classes, [(self.index_of(x), x.shared_by_options) for x in self._walk()]

    def at(self, path: Path) -> Field:
        if (field := self._known.get(path)) is None:
            if len(self._known) >= _MOST_REMEMBERED:
                self._known.clear()
                self._labels.clear()
            field = self._known[path] = self._decide(path)
        return field

    def index_of(self, field: Field) -> OptionIndex | None:
        """For a field with too many options to weigh them all."""
        if len(options := field.outline.options or ()) <= MOST_CLASSES:
            return None
        if field.column not in self._indexes:
            self._indexes[field.column] = OptionIndex(options)
        return self._indexes[field.column]

    def undecided(self) -> dict[Path, str]:
        """The fields that neither the user nor an example has placed, with their descriptions."""
        found = (each for each in self._walk() if self._is_open(each))
        return {each.path: each.description for each in islice(found, _MOST_ASKED)}

    @cached_property
    def classes(self) -> list[Field]:
        """The fields outside lists that get one of their options, whatever the text's words."""
        found = (each for each in self._walk() if each.has_worded_options and 0 not in each.path)
        few = (each for each in found if len(each.outline.options or ()) <= MOST_CLASSES)
        return [each for each in few if not self._may_be_absent(each)][:_MOST_ASKED]

    def always_answers(self, field: Field) -> bool:
        """Whether it gets a value even if the text does not speak of it, and null is allowed."""
        if self.is_call and not self._is_required(field):
            return False
        is_a_class = self._only_classifies and len(field.path) == 1
        return (field.is_judged or is_a_class) and not field.stats.has_null

    def may_share(self, first: Field, second: Field) -> bool:
        """Whether an example shows the two with the same words, or they read them differently."""
        if first.layouts and second.layouts and first.layouts.kind is not second.layouts.kind:
            return True
        return (first.column, second.column) in self.examples.sharing

    def label_alone(self, field: Field) -> frozenset[str]:
        """The stems of a field's name that none beside it has: "due" of `due_date`."""
        if (key := column(field.path)) not in self._labels:
            self._labels[key] = field.label.difference(*(x.label for x in self.beside(field)))
        return self._labels[key]

    def beside(self, field: Field) -> Iterator[Field]:
        parent = field.path[:-1]
        keys = self.at(parent).outline.keys if field.path and not field.is_item else []
        return (self.at((*parent, key)) for key in keys if key != field.path[-1])

    @cached_property
    def _only_classifies(self) -> bool:
        """With only options to choose, the text is being classified, and need not name them."""
        return not self.is_call and all(self._root.child(key).options for key in self._root.keys)

    def _is_required(self, field: Field) -> bool:
        return not field.path or field.path[-1] in self.at(field.path[:-1]).outline.required

    def _may_be_absent(self, field: Field) -> bool:
        is_spare = field.outline.is_nullable or not self._is_required(field)
        return is_spare and not self.always_answers(field)

    def _is_open(self, field: Field) -> bool:
        outline = field.outline
        is_bare = outline.types == {"string"} and is_plain(outline) and not self._ground
        is_scalar = is_bare or outline.types == {"number"} or len(outline.options or ()) > 1
        is_placed = field.mark is not None or field.stats.in_text or field.stats.has_null
        return is_scalar and bool(field.words) and not (is_placed or field.layouts)

    def _walk(self) -> Iterator[Field]:
        """Breadth first. What several places refer to is entered once, so a walk stays short."""
        pending: deque[Path] = deque([()])
        entered = set()
        while pending:
            found = self.at(path := pending.popleft())
            outline = found.outline
            yield found
            inner = outline.first("items" if outline.types == {"array"} else "properties")
            if inner is not None and id(inner) not in entered:
                entered.add(id(inner))
                steps = [0] if outline.types == {"array"} else outline.keys
                pending += [(*path, step) for step in steps]

    def _decide(self, path: Path) -> Field:
        outline, mark, shared, around = self._root, None, path, ""
        if path:
            parent, step = self.at(path[:-1]), path[-1]
            outline, mark = parent.outline.child(step), parent.mark
            shared = (*parent.column, step if step in parent.outline.keys else 0)
            around = parent.outline.description if isinstance(step, int) else ""
        if isinstance(own := outline.first("x-grounded"), bool):
            mark = own
        description, stats = f"{outline.description} {around}".strip(), self.examples.of(path)
        words, share = name_words(path), stats.share_in_text
        likeness = self._likeness.get(column(path), math.nan)
        written = self.scorer.written_chance(written_features(words, description, likeness))
        is_bare = is_plain(outline) and "string" in outline.types
        if mark is not None:
            is_judged, is_copied, is_strict = not mark, mark, mark
        elif is_bare and self._ground:
            is_judged, is_copied, is_strict = False, True, True
        else:
            is_judged = written > _HALF and not stats.has_null if share is None else share < _HALF
            is_copied = is_bare and not is_judged and self._ground is None
            is_shown_copied = (share or 0) >= _NEARLY_ALL and self._ground is not False
            is_strict = is_shown_copied and (is_bare or outline.types == {"number"})
        layouts = today = None
        # A plain string that the examples copy stays as it is written, even if it is a date.
        if mark is not False and not (is_bare and is_strict and not self._ground):
            layouts = layouts_of(outline, words, stats.strings if is_judged else ())
        if layouts:
            is_judged, is_copied, is_strict = False, bool(mark), bool(mark)
            today = stated_today(description) or self._today
        is_open = (
            (written > _COULD_BE_WRITTEN or not words) if share is None else share < _NEARLY_ALL
        )
        may_be_written = not is_strict and (is_open or self._is_told_to_write)
        origin = mark, is_judged, is_copied, is_strict, may_be_written
        return Field(path, shared, outline, description, stats, *origin, layouts, today)


def written_features(words: list[str], description: str, likeness: float) -> Features:
    """`likeness` is the survey's: about 0 for a detail, 1 for a comment, and NaN if unknown."""
    return {
        "bias": 1,
        **({"not_surveyed": 1} if math.isnan(likeness) else {"likeness": likeness}),
        "named_a_comment": not english.NAMES_OF_COMMENTS.isdisjoint(words),
        "named_a_detail": not english.NAMES_OF_DETAILS.isdisjoint(words[-1:]),
        "asked_to_write": bool(english.ASKS_TO_WRITE.search(description)),
        "asked_to_copy": bool(english.ASKS_TO_COPY.search(description)),
    }
