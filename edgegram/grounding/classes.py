"""Scores the options of a field that classifies the whole record.

Shown a list of options beside its question, a small model copies the first or the last. So here the
model continues a plain text of labelled sentences, and each whole option is scored as the next
label. Options and examples come in an order of our own.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgegram.grounding.asker import Asker
from edgegram.grounding.field import Field
from edgegram.grounding.kept import Kept
from edgegram.grounding.values import Path, value_at
from edgegram.runtime.requests import Job
from edgegram.runtime.scoring import score
from edgegram.runtime.tokenizer import common_length
from edgegram.text.source import for_model

_LESSONS = (
    ("The oven will not heat up.", "room", "kitchen"),
    ("Leaves are falling and the pumpkins are ripe.", "season", "autumn"),
    ("I miss her so much.", "tone", "sad"),
    ("Platform 4 for the night sleeper.", "transport", "rail"),
)
# The share of an option's score for an empty text that is taken out. Were any of a description's
# left, its length would decide. docs/benchmarks/accuracy.md says how the other was chosen.
_PRIOR_OF_A_DESCRIPTION, _PRIOR_OF_A_NAME = 1.0, 0.75
# More names than this are listed, far from the question, as they tend to be jargon.
_MOST_UNLISTED = 8
# An option this many nats behind the best is not read to its end.
_MARGIN = 3.0
_LONGEST_ABBREVIATION = 4
_LONGEST_OPTION = 80  # characters


def classify(asker: Asker) -> Job[None]:
    """Fill `asker.classes`. Where the prompt does not fit, the field is asked like any other."""
    fields = [field for field in asker.fields.classes if _is_in_question(asker, field)]
    if not fields or asker.sampling.temperature:
        return
    all_labels = {field: _labels(field) for field in asker.fields.classes}
    tokenizer, opening = asker.engine.tokenizer, _opening(asker, all_labels)
    prefix, text = tokenizer.plain(opening)[:-1], _one_line(asker.subject)
    for field in fields:
        labels = all_labels[field]
        question = _name(field) if _is_listed(field) else _described(field)
        blank, asked = (tokenizer.plain(f"{opening} {shown}\n{question}:") for shown in ("", text))
        # An option that starts another must also end where it does.
        ends = {
            x: "\n" * any(y != x and y.startswith(x) for y in labels.values())
            for x in labels.values()
        }
        tails = [tokenizer.continuation(f" {x}{ends[x]}".encode(errors="replace")) for x in ends]
        if len(asked) + max(map(len, tails)) < asker.engine.context_size:
            taken = _PRIOR_OF_A_DESCRIPTION if _has_meanings(field) else _PRIOR_OF_A_NAME
            scores = yield from _without_prior(asker, asked, blank, tails, taken, prefix)
            asker.classes[field.path] = dict(zip(labels, scores.tolist(), strict=True))


def _without_prior(
    asker: Asker,
    asked: list[int],
    blank: list[int],
    tails: list[list[int]],
    taken: float,
    prefix: Sequence[int] = (),
) -> Job[np.ndarray]:
    """The score of each tail after `asked`, less the share `taken` of its score after `blank`."""
    kept = Kept(asker.engine, "priors", (blank, tails), len(tails))
    priors = asker.fields.priors
    if (prior := priors.get(kept.path) or kept.read()) is None:
        found = yield from score(blank, tails, prefix=prefix)
        prior = priors.get(kept.path) or kept.write([sum(steps) for steps in found])
    priors[kept.path] = prior
    offsets = [-taken * each for each in prior]
    found = yield from score(asked, tails, _MARGIN, offsets, prefix)
    return np.array([sum(steps) for steps in found]) + offsets


def in_place(asker: Asker, path: Path, lead: bytes, values: list[bytes]) -> Job[np.ndarray]:
    """The scores of the options of a list's item, which has no text of its own to classify."""
    assert asker.blank_prompt is not None
    skeleton = "".join("[" if isinstance(step, int) else f'{{"{step}": ' for step in path)
    tokens = asker.engine.tokenizer.continuation
    texts = [tokens(b" " + value[:-1] + b'",') for value in values]
    shared = min(common_length(texts[0], text) for text in [*texts, tokens(b' "')])
    asked = asker.tokens(lead.rstrip()) + texts[0][:shared]
    blank = asker.blank_prompt + tokens(skeleton.rstrip().encode()) + texts[0][:shared]
    starts_another = [any(v != w and w.startswith(v[:-1]) for w in values) for v in values]
    tails = [
        text[shared : len(text) - (not is_start)] or text[shared:]
        for text, is_start in zip(texts, starts_another, strict=True)
    ]
    return (yield from _without_prior(asker, asked, blank, tails, _PRIOR_OF_A_NAME))


def _is_in_question(asker: Asker, field: Field) -> bool:
    """A fact that the text spells out is copied instead."""
    options = field.outline.options or []
    return field.is_judged or not any(asker.mentions.of(option) for option in options)


def _opening(asker: Asker, labels: dict[Field, dict[Any, str]]) -> str:
    """All that comes before the record. It is the same for every field."""
    fields, lessons = asker.fields, [(text, [line]) for text, *line in _LESSONS]
    for example in fields.examples.rows:
        lines = [
            [_name(field), labels[field][value]]
            for field in fields.classes
            if (value := _value_in(example["output"], field.path)) in labels[field]
        ]
        lessons += [(_one_line(example["input"]), lines)] if lines else []
    blocks = [
        "\n".join([f"Text: {text}", *(f"{name}: {label}" for name, label in lines)])
        for text, lines in lessons
    ]
    lists = (
        f"Possible values of {_described(field)}: {', '.join(labels[field].values())}"
        for field in filter(_is_listed, fields.classes)
    )
    return "\n\n".join(filter(None, [fields.instruction, *lists, *blocks, "Text:"]))


def _is_listed(field: Field) -> bool:
    return len(field.outline.options or ()) > _MOST_UNLISTED and not _has_meanings(field)


def _has_meanings(field: Field) -> bool:
    return any(map(field.outline.meaning, field.outline.options or ()))


def _described(field: Field) -> str:
    description = field.outline.description
    return f"{_name(field)} ({description})" if description else _name(field)


def _labels(field: Field) -> dict[Any, str]:
    """Each option's description, or else its name in plain words, in an order of our own."""
    options: list[Any] = sorted(set(field.outline.options or []))
    labels = [field.outline.meaning(x)[:_LONGEST_OPTION] or _in_words(x) for x in options]
    if len(set(labels)) < len(labels) or not all(labels):
        labels = [repr(option) for option in options]
    return dict(zip(options, labels, strict=True))


def _in_words(option: str) -> str:
    if len(option) <= _LONGEST_ABBREVIATION and option.isupper():
        return option
    return _one_line(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", option)).lower()[:_LONGEST_OPTION]


def _name(field: Field) -> str:
    return _in_words(" ".join(map(str, field.path))) or "label"


def _one_line(text: str) -> str:
    """No line of a record can then pass for a label."""
    return " ".join(for_model(text).split())


def _value_in(output: Any, path: Path) -> Any:
    try:
        value = value_at(output, path)
    except (LookupError, TypeError):
        return None
    return value if isinstance(value, str) else None
