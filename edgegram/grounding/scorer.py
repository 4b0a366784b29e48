"""Turns named features into choices and chances, with the weights that `make fit` writes."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from edgegram.grounding.question import Candidate, Features, Kind

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

WEIGHTS_FILE = Path(__file__).with_name("weights.toml")
_CHOSEN = (Kind.SPAN, Kind.MOMENT, Kind.OPTION)


@dataclass(frozen=True)
class Scorer:
    choice: Features
    """Which candidate is the best."""
    trust: Features
    """The log-odds that the best one is right."""
    written: Features
    """The log-odds that a field is the model's to write."""
    hopeless_above: float
    """The model's log-odds of "absent" past which a field is not asked any further."""

    def choose(
        self, kind: Kind, options: Sequence[tuple[Candidate, Features]]
    ) -> tuple[Candidate, Features]:
        """The best candidate, and all that trust in it depends on."""
        scores = [weighed(self.choice, features) for _, features in options]
        index = max(range(len(scores)), key=lambda at: scores[at] + options[at][0].luck)
        (best, features), top = options[index], max(scores)
        odds = [math.exp(score - top) for score in scores]
        own = sum(x for x, (each, _) in zip(odds, options, strict=True) if each.data == best.data)
        # The rivals of a list's item are often its other items.
        share = {"share_of_an_item" if features.get("item") else "share": math.log(own / sum(odds))}
        # Where the model only picks among rivals, the share says the same and more.
        same = {"logprob": 0.0} if kind in _CHOSEN else {}
        return best, {**features, **share, **same, "bias": 1, kind.value: 1}

    def chance(self, features: Features) -> float:
        return logistic(weighed(self.trust, features))

    def written_chance(self, features: Features) -> float:
        return logistic(weighed(self.written, features))


@cache
def fitted(is_tuned: bool) -> Scorer:
    """A model that was trained on our questions is trusted more, so it has weights of its own."""
    tables = tomllib.loads(WEIGHTS_FILE.read_text("utf-8"))
    own = {
        name: {feature: pair[is_tuned] for feature, pair in table.items()}
        for name, table in tables.items()
    }
    return Scorer(own["choice"], own["trust"], own["written"], own["limits"]["hopeless_above"])


def weighed(weights: Features, features: Features) -> float:
    return sum(weights.get(name, 0.0) * value for name, value in features.items())


def logistic(odds: float) -> float:
    return (1 + math.tanh(odds / 2)) / 2
