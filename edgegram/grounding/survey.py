"""Asks the model, once for a schema, which fields hold a detail and which a comment on the text.

A record cannot tell: the model leaves the text just as readily to invent a missing `city` as to
write a `blurb`. But it does know what the names mean, in any language that it reads.
"""

import math
from statistics import fmean

from edgegram.errors import RecordError
from edgegram.grounding.kept import Kept
from edgegram.runtime.engine import Engine
from edgegram.runtime.requests import Job, Look

_INTRODUCTION = """\
Each field is a detail that a text states, or a comment that a reader writes about the whole text.

surname: detail
summary: comment
order number: detail
Preis: detail
category: comment
sentiment: comment
hospital: detail
duration (how long it lasted): detail
traduction: comment
reply (what to answer): comment
product: detail
Thema: comment
ville: detail
weapon (what was used, such as knife): detail
tone: comment
explanation: comment
vehicle: detail
suggested action: comment
profession: detail
riassunto: comment
short description (one sentence): comment
animal: detail
simplified text: comment
topic (what it is about): comment
direction (words for the way, such as left): detail
teaser: comment
apellido: detail
lesson learned: comment
guest (who is staying): detail
instrument: detail
französisch: comment
winner (who came first): detail
folder (where it should be filed): comment
illness: detail
book (title of the volume): detail
seller (name of the firm that sold it): detail
points (how many were given): detail
piece (title of the painting): detail
pitch (what would sell it): comment
overall impression: comment
sport: detail
"""
_ANSWERS = b" detail", b" comment"
# Each model has its own bias, so these set the scale. One that cannot tell them apart is not asked.
_DETAILS = "fabric", "organisation", "document", "medicine", "song", "trade", "tool", "shop", "fee"
_COMMENTS = "gist", "mood", "rewrite", "advice", "verdict", "Zusammenhang"
_LEAST_CONTRAST = 1.5  # nats
_LONGEST_QUESTION = 160  # characters


def likeness_to_comments(engine: Engine, fields: list[tuple[str, str]]) -> list[float]:
    """For each name and description: about 0 for a detail, 1 for a comment, NaN if unknown."""
    known = _odds(engine, [_question(name, "") for name in (*_DETAILS, *_COMMENTS)])
    details, comments = known[: len(_DETAILS)], known[len(_DETAILS) :]
    low, high = fmean(details), fmean(comments)
    if not high - low > _LEAST_CONTRAST:
        return [math.nan] * len(fields)
    odds = _odds(engine, [_question(name, description) for name, description in fields])
    return [(each - low) / (high - low) for each in odds]


def _odds(engine: Engine, questions: list[str]) -> list[float]:
    """The model's log-odds of "comment"."""
    kept = Kept(engine, "surveys", (_INTRODUCTION, questions), len(questions))
    if (known := kept.read()) is not None:
        return known
    prefix = engine.tokenizer.plain(_INTRODUCTION)
    answers = engine.run([_ask(engine, question) for question in questions], prefix)
    odds = [math.nan if isinstance(answer, RecordError) else answer for answer in answers]
    return odds if any(map(math.isnan, odds)) else kept.write(odds)


def _question(name: str, description: str) -> str:
    line = f"{name} ({description[:_LONGEST_QUESTION]})" if description else name
    return " ".join(line.split())[: 2 * _LONGEST_QUESTION] + ":"


def _ask(engine: Engine, question: str) -> Job[float]:
    logits = (yield Look(engine.tokenizer.plain(_INTRODUCTION + question)))[0]
    detail, comment = (logits[engine.tokenizer.continuation(each)[0]] for each in _ANSWERS)
    return float(comment - detail)
