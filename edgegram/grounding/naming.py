"""What a field's name and description say of where its value comes from. The words are English."""

import re
from enum import Enum, auto

from edgegram.grounding.values import Path


class Origin(Enum):
    COPIED = auto()
    """Always from the record: the user or the examples say so."""
    PRESUMED = auto()
    """From the record. If the record seems not to hold it: null, or else free."""
    EITHER = auto()
    """From the record, unless that removes most of the model's probability."""
    FREE = auto()
    """Not grounded, but a fact of the record, which may be absent."""
    WRITTEN = auto()
    """The model's own words or judgement."""


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LANGUAGES = """english french german spanish italian portuguese dutch polish russian ukrainian
    turkish arabic hindi chinese japanese korean swedish danish norwegian finnish greek czech"""
# Any of these in a name marks a field that the model writes.
_WRITTEN_WORDS = word_set(
    f"""summary synopsis gist tldr overview recap paraphrase rewrite rewritten translation
    translated category categories classification topic topics theme themes sentiment tone mood
    emotion intent reasoning rationale explanation justification analysis assessment verdict
    conclusion suggestion suggestions recommendation recommendations advice reply slug normalized
    normalised corrected inferred takeaway takeaways {_LANGUAGES}"""
)
# Unless it ends in one of these, as `category_id` and `reply_to` do.
_FACT_HEADS = word_set("id code number date time url email address to by")
_DETAIL_HEADS = _FACT_HEADS | {"name", "title", "value"}
_DESCRIBES_A_DETAIL = re.compile(r"(the )?(name|title|number|words?) (of|for)\b", re.IGNORECASE)
# A text may or may not spell out a field that has one of these as its whole name.
_EITHER_NAMES = word_set(
    """title headline subject description abstract type kind class label labels tag tags keywords
    genre language lang status priority severity urgency reason cause answer response question
    comment comments note notes action purpose opinion thought thoughts definition meaning
    department industry domain style text content output result steps level rating score
    stars confidence team queue spam urgent toxic relevant positive negative complaint"""
)
_ASKS_TO_WRITE = re.compile(
    r"\b(summar|translat|paraphras|rephras|rewrit|classif|categori[sz]|explain|inferred"
    r"|(infer|invent|generate|guess|convert)\b|normali[sz]|own words"
    r"|(one|single|short|few|two)[- ](sentence|word)"
    rf"|in(to)? ({'|'.join(_LANGUAGES.split())}))",
    re.IGNORECASE,
)
_ASKS_TO_COPY = re.compile(r"\b(as (print|writt|word|spel|it appear)|verbatim|copied)", re.I)
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W_][^\W_A-Z]*")


def name_words(path: Path) -> list[str]:
    """The words of the last key in the path."""
    name = next((step for step in reversed(path) if isinstance(step, str)), "")
    return [word.lower() for word in _NAME_WORD.findall(name)]


def origin_by_name(path: Path, description: str) -> Origin:
    words = name_words(path)
    if _ASKS_TO_COPY.search(description):
        return Origin.COPIED
    is_named_so = not _WRITTEN_WORDS.isdisjoint(words) and words[-1] not in _FACT_HEADS
    if is_named_so or asks_to_write(description):
        return Origin.WRITTEN
    is_open = not words or " ".join(words).removeprefix("is ") in _EITHER_NAMES
    return Origin.EITHER if is_open else Origin.PRESUMED


def is_surely_a_detail(path: Path, description: str) -> bool:
    return name_words(path)[-1] in _DETAIL_HEADS or bool(_DESCRIBES_A_DETAIL.match(description))


def asks_to_write(text: str) -> bool:
    return bool(_ASKS_TO_WRITE.search(text))
