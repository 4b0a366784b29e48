"""Options, numbers and dates inside a value that is written in order, given the leaves before."""

from edgegram.grounding import moments
from edgegram.grounding.numbers import read_number, unblocked
from edgegram.grounding.options import choose_option
from edgegram.grounding.placed import Placed
from edgegram.grounding.session import Part, Session, Spot
from edgegram.grounding.values import Path
from edgegram.runtime.requests import Job
from edgegram.text.source import Span


def option(session: Session, placed: Placed, spot: Spot) -> Job[Part | None]:
    """None if it is to be sampled, or if the budget allows only the shortest."""
    if session.sampling.temperature:
        return None
    choice = yield from choose_option(session, spot, False, placed.used_before(spot.path))
    return choice.part if choice and not choice.part.is_cut else None


def number(session: Session, placed: Placed, spot: Spot, may_be_null: bool) -> Job[Part | None]:
    """A list takes each of the text's numbers once. Other items may have the same as this one."""
    is_listed = session.fields.at(spot.path).is_listed_number
    blocked = _not_for_the_list(session, placed, spot.path) if is_listed else []
    part = yield from read_number(session, spot, may_be_null, blocked)
    if part and (leaf := part.leaves[spot.path]).is_read and leaf.span and not is_listed:
        leaf.span = placed.first_unused(spot.path, [leaf.span, *session.places(part.value)])
    return part


def unasked_numbers(session: Session, placed: Placed, path: Path) -> list[Span]:
    """The numbers that a list may take although the model would end it: those beside its name."""
    free = unblocked(session.numbers, _not_for_the_list(session, placed, path))
    return [each.span for each in free if session.label_odds(path, each.span)]


def number_among(session: Session, spot: Spot, spans: list[Span]) -> Job[Part | None]:
    others = unblocked(session.numbers, spans)
    part = yield from read_number(session, spot, False, [each.span for each in others])
    return part if part and part.leaves[spot.path].is_read and not part.is_cut else None


def moment(session: Session, placed: Placed, spot: Spot, may_be_absent: bool) -> Job[Part | None]:
    """Other items may have the same date, but the other fields of one item may not."""
    layouts = session.fields.at(spot.path).layouts
    assert layouts is not None
    pointed = yield from moments.point(session, spot, may_be_absent)
    taken = [
        leaf.span
        for other, leaf in placed.leaves.items()
        if other[:-1] == spot.path[:-1]
        if (theirs := session.fields.at(other).layouts) and theirs.kind is layouts.kind
    ]
    chosen = [each for each in pointed if each.span not in taken]
    chosen += [] if may_be_absent else pointed
    return moments.accept(session, chosen[0]) if chosen else None


def _not_for_the_list(session: Session, placed: Placed, path: Path) -> list[Span]:
    return [*placed.used_before(path), *session.pieces(path)]
