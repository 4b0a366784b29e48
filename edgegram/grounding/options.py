"""Collects an enum's or a boolean's candidates, with what the record's words say of each."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from edgegram.files import exact_json
from edgegram.grounding.asker import Asker
from edgegram.grounding.choices import normalised, weigh_values
from edgegram.grounding.classes import in_place
from edgegram.grounding.cursor import Cursor
from edgegram.grounding.field import Field
from edgegram.grounding.fields import MOST_CLASSES
from edgegram.grounding.question import Candidate
from edgegram.grounding.values import spell
from edgegram.grounding.writing import write
from edgegram.runtime.requests import Job
from edgegram.text.mentions import topic
from edgegram.text.source import Span

_MOST_CANDIDATES, _MOST_PLACES = 16, 3


def option_candidates(
    asker: Asker, cursor: Cursor, used: Collection[bytes]
) -> Job[list[Candidate]]:
    """`used` are the options that its list has already."""
    field, classes = asker.fields.at(cursor.path), asker.classes.get(cursor.path)
    found_among = classes or sorted((yield from _few_options(asker, cursor, field)), key=spell)
    listed = {spell(x).encode(): x for x in found_among}
    options = {data: x for data, x in listed.items() if data not in used and cursor.allows(data)}
    if not options:
        return []
    values, topical = list(options), asker.mentions.of_any(field.topic)
    found = [_with_mentions(asker, field, x, data, topical) for data, x in options.items()]
    weight = asker.fields.scorer.choice.get("named", 0.0)
    bonuses = [weight * each[0].features.get("named", 0) for each in found]
    is_class = field.is_judged and field.has_worded_options and len(values) <= MOST_CLASSES
    if classes or len(values) == 1:
        scores = np.array([classes[x] if classes else 0.0 for x in options.values()])
    elif (
        is_class
        and asker.blank_prompt
        and not asker.engine.model.is_tuned
        and 0 in field.column[:-1]
    ):
        scores = yield from in_place(asker, field.column, cursor.lead, values)
    else:
        scores = yield from weigh_values(asker, cursor, values, bonuses)
    shares, candidates = normalised(scores), []
    for index in np.argsort(-shares - bonuses, kind="stable")[:_MOST_CANDIDATES]:
        luck = asker.luck()
        for each in found[index]:
            each.logprob, each.luck = float(shares[index]), luck
            each.features["opening"] = 0.0 if classes else np.logaddexp.reduce(scores)
            candidates.append(each)
    return candidates


def _few_options(asker: Asker, cursor: Cursor, field: Field) -> Job[list[Any]]:
    """All options or, of many, those that the record speaks of and one that the model writes."""
    if (index := asker.fields.index_of(field)) is None:
        return field.outline.options or []
    opening = b'"' if cursor.takes(cursor.gap + b'"') else b""
    written = exact_json.loads((yield from write(asker, cursor, opening)).data)
    return [
        *index.spoken_of(asker.source.text, _MOST_CANDIDATES),
        *[written] * (written is not None),
    ]


def _with_mentions(
    asker: Asker, field: Field, option: Any, data: bytes, topical: list[Span]
) -> list[Candidate]:
    """A candidate for each place that names the option, or else one with no span."""
    mentions = asker.mentions
    if isinstance(option, bool):
        is_negated = any(map(mentions.is_negated, topical))
        agrees = bool(topical) and option != is_negated
        return [Candidate(data, -math.inf, None, {"agrees": agrees})]
    named = mentions.of(str(option)) or asker.places(option) or mentions.of_currency(str(option))
    own = topic(str(option)) - field.shared_by_options
    hinted = [] if named else mentions.of_any(frozenset(stem for stem in own if len(stem) > 1))
    name = "named" if named else "hinted"
    found = [
        Candidate(data, -math.inf, span, {name: 1}) for span in (named or hinted)[:_MOST_PLACES]
    ]
    return found or [Candidate(data, -math.inf, None, {"topical": bool(topical)})]
