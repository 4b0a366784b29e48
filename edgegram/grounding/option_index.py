"""Finds those of a field's many options that a record speaks of, without a look at the others."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from edgegram.text.mentions import stems

# A word that more options than this share picks out none of them.
_MOST_SHARING = 256


class OptionIndex:
    def __init__(self, options: Sequence[Any]) -> None:
        self._options = list(dict.fromkeys(options))
        self._by_stem: defaultdict[str, list[int]] = defaultdict(list)
        self._lengths = []
        for number, option in enumerate(self._options):
            own = set(stems(str(option)))
            self._lengths.append(len(own))
            for stem in own:
                self._by_stem[stem].append(number)

    def spoken_of(self, text: str, most: int) -> list[Any]:
        """The options with the largest share of their words in the text, in a fixed order."""
        found = [self._by_stem.get(stem, []) for stem in set(stems(text))]
        hits = Counter(number for each in found if len(each) <= _MOST_SHARING for number in each)
        ranked = sorted(hits, key=lambda x: (-hits[x] / self._lengths[x], str(self._options[x])))
        return [self._options[number] for number in ranked[:most]]
