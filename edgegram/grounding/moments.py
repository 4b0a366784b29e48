"""Has the model point at one of the record's dates, times or durations, which code then spells.

Under a date's mask, a model that copies "14 March 2025" would be made to write 1431-03-14.
"""

import numpy as np

from edgegram.grounding.asker import Asker
from edgegram.grounding.choices import normalised, weigh_values
from edgegram.grounding.cursor import Cursor
from edgegram.grounding.question import Candidate, Refused
from edgegram.grounding.values import spell
from edgegram.runtime.requests import Job
from edgegram.text.dates import Doubt
from edgegram.text.moments import Kind

_OF_THE_ORDER = (
    "a date such as 03/04/2025 could have its day or its month first, and its record does not say: "
    "pass --date-order DMY or MDY"
)


def moment_candidates(asker: Asker, cursor: Cursor) -> Job[list[Candidate]]:
    field = asker.fields.at(cursor.path)
    layouts, found = field.layouts, asker.moments(field)
    assert layouts is not None
    moments = found.of(layouts.kind)
    if asker.fields.is_call:
        moments = [each for each in moments if not found.says_what_day_it_is(each)]
    if not moments:
        return []
    written = [asker.source.text[slice(*moment.span)] for moment in moments]
    spellings = [layouts.spellings(moment.value, asker.calendar.order) for moment in moments]
    # What the schema takes as it stands needs no reading, which could round it or turn it round.
    if field.outline.has("format") or (layouts.is_guessed and layouts.kind is Kind.DATE):
        spellings = [[own, *others] for own, others in zip(written, spellings, strict=True)]
    values = [next(filter(cursor.allows, map(_quoted, each)), None) for each in spellings]
    # A model cannot count days, so the date that it would write for "next Friday" says nothing.
    can_spell = layouts.kind is Kind.TIME or not any(moment.is_relative for moment in moments)
    ways = [
        {_quoted(own), *([value] if value and can_spell else [])}
        for own, value in zip(written, values, strict=True)
    ]
    texts = sorted(set().union(*ways))
    weighed = yield from weigh_values(asker, cursor, texts, [0.0] * len(texts))
    by_text = dict(zip(texts, weighed.tolist(), strict=True))
    scores = np.array([np.logaddexp.reduce([by_text[text] for text in each]) for each in ways])
    # How far the model leaves the text for a date of its own, where it could have spelt these.
    opening = min(0.0, np.logaddexp.reduce(scores)) if can_spell else 0.0
    candidates = []
    for moment, text, value, share in zip(
        moments, written, values, normalised(scores), strict=True
    ):
        data = value or cursor.shortest(asker.engine.vocab)
        each = Candidate(data, float(share), moment.span, {"opening": opening}, is_grounded=True)
        each.refused = None if value else Refused(text, None)
        each.notice = _OF_THE_ORDER if moment.doubt is Doubt.ORDER else ""
        each.most_chance = 0.5 if moment.doubt else 1.0
        candidates.append(each)
    return candidates


def _quoted(text: str) -> bytes:
    return spell(text).encode()
