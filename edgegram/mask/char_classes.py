"""Plain text, in a few classes that patterns tend to take or leave whole.

Plain text is what a JSON string holds without escapes. A set of classes is a bit mask.
"""

from functools import lru_cache

from edgegram.grammar.ir import MAX_CODE_POINT, Ranges
from edgegram.mask import layout as at

_LOWER_CASE = "abcdefghijklmnopqrstuvwxyz"
_ASCII_CLASSES = (
    *(_LOWER_CASE, _LOWER_CASE.upper(), "0123456789"),
    *" _-./,:'@+",
    *("()", "<>", "[]", "#%&?", "!$*;=~", "^`{|}\x7f"),
)
# The other characters that `\s` matches. Two of them are also all that `.` leaves.
_WIDE_SPACES = (
    "\xa0\u1680" + "".join(map(chr, range(0x2000, 0x200B))) + "\u2028\u2029\u202f\u205f\u3000\ufeff"
)

_CLASS_OF = {
    char: 1 << index
    for index, chars in enumerate((*_ASCII_CLASSES, _WIDE_SPACES))
    for char in chars
}
_OTHER = 1 << len(_ASCII_CLASSES) + 1
_OTHER_RANGES: Ranges = ((0x80, 0xD7FF), (0xE000, MAX_CODE_POINT))
EVERY_CLASS = 2 * _OTHER - 1
assert EVERY_CLASS == (1 << at.CLASS_COUNT) - 1 and _CLASS_OF["a"] == at.LOWER_CASE


def classes_in_text(plain: bytes) -> int:
    """An unfinished last character can always become one of the ordinary kind."""
    classes = 0
    for char in set(plain.decode(errors="replace")):
        classes |= _CLASS_OF.get(char, _OTHER)
    return classes


@lru_cache(maxsize=4096)
def classes_in_range(low: int, high: int) -> int:
    """The classes that have a character in the range, or may have."""
    classes = 0
    for char, bit in _CLASS_OF.items():
        if low <= ord(char) <= high:
            classes |= bit
    for first, last in _OTHER_RANGES:
        codes = range(max(low, first), min(high, last) + 1)
        if any(chr(code) not in _CLASS_OF for code in codes):
            classes |= _OTHER
    return classes
