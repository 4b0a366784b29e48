"""Picks the few records that are worth labelling."""

import heapq
import random
from collections import Counter
from collections.abc import Iterable, Sequence

from edgegram.learning.words import Words

_AT_ONCE = 256


def drawn(texts: Iterable[str], most: int, most_characters: int) -> list[str]:
    """A fair sample in random order, in one pass and bounded memory. It is the same each time."""
    rng, size = random.Random(0), 0
    heap: list[tuple[float, str]] = []
    for text in texts:
        heapq.heappush(heap, (rng.random(), text))
        size += len(text)
        while len(heap) > most or size > most_characters:
            size -= len(heapq.heappop(heap)[1])
    return list(dict.fromkeys(text for _, text in sorted(heap)))


def varied(texts: Sequence[str], count: int, known: Sequence[str] = ()) -> list[int]:
    """The numbers of the texts that add the most wording to those that are `known`.

    Wording counts for half each time that it is covered, and for little if only one text has it.
    """
    wordings = _wordings(texts)
    uses = Counter(key for wording in wordings for key in wording)
    worth = {key: 1.0 if count > 1 else 0.1 for key, count in uses.items()}

    def cover(wording: frozenset[int]) -> None:
        for key in wording & worth.keys():
            worth[key] /= 2

    def gain(number: int) -> float:
        return sum(worth[key] for key in wordings[number]) / len(wordings[number]) ** 0.5

    for wording in _wordings(known):
        cover(wording)
    # Gains only fall, so a text is weighed again only when it comes to the top.
    picked: list[int] = []
    heap = sorted((-gain(number), number) for number in range(len(texts)))
    while heap and len(picked) < count:
        number = heapq.heappop(heap)[1]
        entry = -gain(number), number
        if heap and entry > heap[0]:
            heapq.heappush(heap, entry)
        else:
            picked.append(number)
            cover(wordings[number])
    return picked


def _wordings(texts: Sequence[str]) -> list[frozenset[int]]:
    found = []
    for start in range(0, len(texts), _AT_ONCE):
        words = Words(texts[start : start + _AT_ONCE])
        keys, numbers = words.wording()
        found += [frozenset(keys[numbers == at].tolist()) for at in range(len(words.texts))]
    return found
