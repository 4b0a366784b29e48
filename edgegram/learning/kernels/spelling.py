"""Cuts texts into words, and hashes what each word and its neighbours look like.

Learned files hold these hashes, so a change to any of them is a new format.
"""

import numpy as np

from edgegram.mask.jit import device, kernel

# Kinds of character. One of a script without spaces is a word ALONE.
UNSEEN, SPACE, BREAK, MARK, SIGN, DIGIT, ALONE, LOWER, UPPER = range(9)
# What is known of a word. A chunk is a run of words with no space, and a name a word of letters.
START, END, GAP, KIND, WORD, LITERAL, SHAPE, HEAD, STEM, TAIL, ENDING = range(11)
CHUNK, CHUNKS_BEFORE, LINE, LINE_HEAD, LAST_NAME, NEXT_NAME, FACTS = range(11, 18)

_MOST_CHUNKS, _MOST_LINES, _MOST_DIGITS = 12, 8, 6
# A log that was learned in December must not look new in January.
_MONTHS, _DAYS = "janfebmaraprmayjunjulaugsepoctnovdec", "montuewedthufrisatsun"
_CALENDAR = np.array(list(map(ord, _MONTHS + _DAYS)), np.int32)
_FIRST_DAY = len(_MONTHS)


@device
def mix(first: int, second: int) -> int:
    """A hash of 31 bits that is never 0."""
    bits = (first * 0x2545F491 + second + 1) * 0x5851F42D4C957F2D
    return ((bits ^ bits >> 29) * 0x5851F42D4C957F2D >> 32 & 0x7FFFFFFF) | 1


@device
def _hash(letters: np.ndarray, start: int, end: int) -> int:
    bits = 0
    for at in range(start, end):
        bits = mix(bits, letters[at])
    return bits


@device
def _describe(
    letters: np.ndarray, kinds: np.ndarray, start: int, end: int, word: np.ndarray
) -> None:
    kind, literal = kinds[start], _hash(letters, start, end)
    word[KIND], word[LITERAL], word[WORD] = kind, literal, DIGIT if kind == DIGIT else literal
    for at in range(0, len(_CALENDAR) if end - start == 3 and kind == UPPER else 0, 3):
        is_alike = letters[start] == _CALENDAR[at] and letters[start + 1] == _CALENDAR[at + 1]
        if is_alike and letters[start + 2] == _CALENDAR[at + 2]:
            word[WORD] = LOWER + (at < _FIRST_DAY)
    detail = literal if kind == SIGN else min(end - start, _MOST_DIGITS if kind == DIGIT else 2)
    word[SHAPE] = mix(mix(mix(kind, kinds[end - 1]), detail), word[GAP])
    word[HEAD] = word[STEM] = word[TAIL] = word[ENDING] = word[WORD]
    if kind >= LOWER and word[WORD] == literal:
        word[HEAD] = _hash(letters, start, min(end, start + 3))
        word[STEM] = _hash(letters, start, min(end, start + 5))
        word[TAIL] = _hash(letters, max(start, end - 3), end)
        word[ENDING] = _hash(letters, max(start, end - 2), end)


@device
def _place(words: np.ndarray, first: int, end: int) -> None:
    """Note where each word of one text stands among the others."""
    chunks = lines = head = shape = 0
    name = -1
    for at in range(first, end):
        word = words[at]
        if word[GAP]:
            chunks, shape, last = chunks + 1, 0, at
            while last < end and (last == at or not words[last, GAP]):
                kind = words[last, KIND]
                shape = mix(shape, words[last, LITERAL] if kind == SIGN else min(kind, LOWER))
                last += 1
        if word[GAP] == BREAK:
            chunks, lines, head = 0, lines + 1, word[WORD]
        word[CHUNK], word[CHUNKS_BEFORE] = shape, min(chunks, _MOST_CHUNKS)
        word[LINE], word[LINE_HEAD], word[LAST_NAME] = min(lines, _MOST_LINES), head, name
        name = at if word[KIND] >= ALONE else name
    name = -1
    for at in range(end - 1, first - 1, -1):
        words[at, NEXT_NAME] = name
        name = at if words[at, KIND] >= ALONE else name


@kernel
def split(
    letters: np.ndarray,
    kinds: np.ndarray,
    starts: np.ndarray,
    words: np.ndarray,
    firsts: np.ndarray,
) -> None:
    """Fill a row of `words` for each word. A text has those from its entry in `firsts` on."""
    count = 0
    for text in range(len(starts) - 1):
        firsts[text], at, end, gap = count, starts[text], starts[text + 1], BREAK
        while at < end:
            kind, stop = int(kinds[at]), at + 1
            if kind <= BREAK:
                at, gap = stop, max(gap, kind)
                continue
            while stop < end and (
                kinds[stop] == MARK
                or kinds[stop] == kind == DIGIT
                or (kinds[stop] >= LOWER and kind >= LOWER)
            ):
                stop += 1
            word = words[count]
            word[START], word[END], word[GAP] = at - starts[text], stop - starts[text], gap
            _describe(letters, kinds, at, stop, word)
            at, gap, count = stop, 0, count + 1
        _place(words, firsts[text], count)
    firsts[len(starts) - 1] = count


@kernel
def list_features(
    words: np.ndarray, firsts: np.ndarray, templates: np.ndarray, keys: np.ndarray
) -> None:
    """A template is a salt, and twice a fact and an offset. Offsets of a name count names."""
    for text in range(len(firsts) - 1):
        first, end = firsts[text], firsts[text + 1]
        for at in range(first, end):
            for index in range(len(templates)):
                bits = int(templates[index, 0])
                for part in (1, 3):
                    fact, offset = templates[index, part], templates[index, part + 1]
                    other = at + offset
                    if fact >= LAST_NAME:
                        other = at
                        for _ in range(offset):
                            other = words[other, fact] if other >= 0 else other
                        fact = WORD
                    if fact:
                        bits = bits * 0x2545F491 + (
                            words[other, fact] if first <= other < end else -1
                        )
                keys[at, index] = mix(bits, 0)


@kernel
def hash_patterns(words: np.ndarray, firsts: np.ndarray, hashes: np.ndarray) -> None:
    for text in range(len(hashes)):
        bits = 0
        for at in range(firsts[text], firsts[text + 1]):
            bits = (bits + (int(words[at, WORD]) << 31) + words[at, SHAPE]) * 0x5851F42D4C957F2D
            bits ^= bits >> 29
        hashes[text] = bits
