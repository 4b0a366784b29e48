"""What a schema says that constrains nothing: annotations, and keywords that look like mistakes."""

from collections.abc import Set
from functools import cache, lru_cache

from edgegram.grammar.formats import FORMAT_NAMES
from edgegram.grammar.schema import drafts
from edgegram.grammar.schema.references import Place, escape

_Words = frozenset[str] | tuple[str, ...]

_SHORTEST_COMPARED = 4
# Words that schemas use on purpose, though one slip away from a keyword.
_DELIBERATE = frozenset({"note", "$note", "when", "cost"})


class Notes:
    def __init__(self) -> None:
        self.annotations: dict[str, None] = {}
        self.warnings: dict[str, str] = {}  # by keyword: one mistake, often repeated, warns once

    def look_at(self, place: Place, in_force: Set[str]) -> None:
        if len(in_force) == len(place.schema):
            return
        for keyword in place.schema:
            if keyword in in_force or keyword in drafts.STANDARD_ANNOTATIONS:
                continue
            pointer = f"{place.pointer}/{escape(str(keyword))}"
            self.annotations[pointer] = None
            if keyword in self.warnings:
                continue
            if keyword in drafts.KEYWORDS[place.context.draft]:
                if keyword != "type":  # beside $ref, it nearly always repeats the target's
                    self._warn(keyword, pointer, "the schema's draft ignores it beside $ref")
            elif keyword in drafts.VALIDATING:
                self._warn(keyword, pointer, "the draft that $schema names has no such keyword")
            elif meant := _likely_meant(str(keyword), drafts.VALIDATING):
                self._warn(keyword, pointer, f"it is not a keyword; did you mean {meant!r}?")

    def unknown_format(self, pointer: str, name: object) -> None:
        self.annotations[f"{pointer} ({name})"] = None
        if meant := _likely_meant(str(name), FORMAT_NAMES):
            reason = f"{name!r} is not a known format; did you mean {meant!r}?"
            self._warn(f"format {name}", pointer, reason)

    def nothing_is_enforced(self) -> None:
        """Unknown keywords and no others: this is likely an example, given in place of a schema."""
        if self.annotations and not self.warnings:
            self.warnings["#"] = (
                "the schema has no keyword that constrains a value, so any JSON matches. "
                'Declare fields so: {"properties": {"name": {"type": "string"}}}'
            )

    def _warn(self, topic: str, pointer: str, reason: str) -> None:
        self.warnings.setdefault(topic, f"{pointer} is not enforced: {reason}")


@lru_cache(maxsize=1024)
def _likely_meant(word: str, known: _Words) -> str | None:
    """The known word that differs by one slip at most, ignoring case and punctuation."""
    if word.startswith(("_", "x-", "@", "//")) or word in _DELIBERATE or len(word) > 40:
        return None
    by_spelling = _spellings(known)
    return next((by_spelling[slip] for slip in _slips(word) if slip in by_spelling), None)


@cache
def _spellings(known: _Words) -> dict[str, str]:
    table = {slip: word for word in sorted(known) for slip in _slips(word)}
    return table | {_slips(word)[0]: word for word in known}


def _slips(word: str) -> list[str]:
    """The word, then it without each letter in turn. Two words one slip apart share one."""
    folded = "".join(filter(str.isalnum, word.lower()))
    if len(folded) < _SHORTEST_COMPARED:
        return [folded]
    return [folded, *(folded[:i] + folded[i + 1 :] for i in range(len(folded)))]
