"""Which fields are copied and which are written: the corpus's, and model-labelled ones."""

import math
import random

import numpy as np

from edgegram.grounding.fields import written_features
from edgegram.grounding.survey import likeness_to_comments
from edgegram.grounding.values import name_words
from edgegram.runtime.engine import Engine
from training.corpus import by_source
from training.generated.parts import templates
from training.regression import Choices

_COPIED_FROM_EACH, _FOLDS = 6, 4
_NOT_ALL_COPIED = ("goemotions", "qamr", "tatqa", "xquad", "nl4opt")


def written_choices(engine: Engine) -> tuple[Choices, np.ndarray]:
    """The rows to fit on, and the fold of each. Each field also counts as if unsurveyed."""
    rng, fields = random.Random(2), []
    for index, (source, groups) in enumerate(by_source().items()):
        for group in rng.sample(groups, _COPIED_FROM_EACH * (source not in _NOT_ALL_COPIED)):
            key, schema = rng.choice(list(group.schema["properties"].items()))
            if "intent" not in key:
                fields.append(
                    (key, schema.get("description", "") * (rng.random() < 0.5), False, index)
                )
    for is_written, pool in ((False, "copied_fields"), (True, "written_fields")):
        for index, line in enumerate(templates()["pools"][pool].split("|")):
            key, _, description = line.strip().partition(": ")
            fields.append((key, description, is_written, index))
    asked = [(" ".join(name_words((key,))), description) for key, description, *_ in fields]
    answers = [
        (written_features(name.split(), description, each), field[2])
        for (name, description), field, likeness in zip(
            asked, fields, likeness_to_comments(engine, asked), strict=True
        )
        for each in (likeness, math.nan)
    ]
    return Choices.of_answers(answers), np.repeat([field[3] % _FOLDS for field in fields], 2)
