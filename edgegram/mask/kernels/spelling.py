"""How bytes spell the characters of a JSON string: UTF-8, escapes and surrogate pairs.

Invariant: part of a character is taken only if some character that starts so is allowed.
When all of those act alike, one is taken at once, so that they share the states that follow.
"""

from edgegram.mask import layout as at
from edgegram.mask.jit import device
from edgegram.mask.kernels.cursors import LAST_CHAR, keeps_text, narrow_alike, take_char, takes_any
from edgegram.mask.kernels.memory import Words, draft_copy, intern

QUOTE_MARK, BACKSLASH, SLASH, LETTER_U = b'"\\/u'
FIRST_PRINTABLE, LAST_ASCII = 0x20, 0x7F
FIRST_HIGH_SURROGATE, FIRST_LOW_SURROGATE, LAST_SURROGATE = 0xD800, 0xDC00, 0xDFFF
FIRST_ASTRAL = 0x10000

_ESCAPE_LETTERS = tuple(b'"\\/bfnrt')
_ESCAPED_CHARS = tuple(b'"\\/\b\f\n\r\t')
_HAS_SHORT_ESCAPE = sum(1 << char for char in b"\b\f\n\r\t")
_DIGIT_0, _DIGIT_9, _LOWER_A, _LOWER_F, _UPPER_A, _UPPER_F = b"09afAF"


@device
def byte_in(arena: Words, byte: int, low: int, high: int) -> bool:
    """Whether `byte` is in the range; narrows BYTE_LOW..BYTE_HIGH to those with the same answer."""
    return narrow_alike(arena, byte, low, high, at.BYTE_LOW, at.BYTE_HIGH)


@device
def _in_phase(arena: Words, cursor: int, phase: int, partial: int) -> int:
    after = draft_copy(arena, at.CURSOR, cursor)
    arena[after + at.PHASE] = phase if phase & at.STILL_TO_COME else at.BETWEEN
    arena[after + at.PARTIAL] = partial
    return intern(arena, after)


@device
def _within(
    arena: Words, table: int, cursor: int, phase: int, partial: int, low: int, high: int, taken: int
) -> int:
    """The cursor part-way through one of `low..high`.

    `taken` is the phase that skips the rest, or 0 if some ways to go on spell no character.
    """
    if low > high:
        return 0
    if not phase & at.STILL_TO_COME:
        return take_char(arena, table, cursor, low, at.BETWEEN)
    if taken and not keeps_text(arena, cursor):
        after = take_char(arena, table, cursor, low, taken)
        if arena[at.CHAR_HIGH] >= high:
            return after
    if not takes_any(arena, table, cursor, low, high):
        return 0
    return _in_phase(arena, cursor, phase, partial)


@device
def _utf8(arena: Words, table: int, cursor: int, partial: int, to_come: int, least: int) -> int:
    low = partial << 6 * to_come
    high = low + (1 << 6 * to_come) - 1
    has_surrogates = low <= LAST_SURROGATE and high >= FIRST_HIGH_SURROGATE
    regular = low >= least and high <= LAST_CHAR and not has_surrogates
    taken = at.UTF8_TAKEN + to_come if regular else 0
    low, high = max(low, least), min(high, LAST_CHAR)
    return _within(arena, table, cursor, at.UTF8 + to_come, partial, low, high, taken)


@device
def _least_of_length(continuations: int) -> int:
    return 0x80 if continuations == 1 else 0x800 if continuations == 2 else FIRST_ASTRAL


@device
def _between_chars(arena: Words, table: int, cursor: int, byte: int) -> int:
    if byte_in(arena, byte, 0, FIRST_PRINTABLE - 1):
        return 0
    if byte_in(arena, byte, BACKSLASH, BACKSLASH):
        if arena[table + at.CANONICAL]:
            escapable = (
                takes_any(arena, table, cursor, 0, FIRST_PRINTABLE - 1)
                or takes_any(arena, table, cursor, QUOTE_MARK, QUOTE_MARK)
                or takes_any(arena, table, cursor, BACKSLASH, BACKSLASH)
            )
        else:
            escapable = takes_any(arena, table, cursor, 0, LAST_CHAR)
        return _in_phase(arena, cursor, at.ESCAPE, 0) if escapable else 0
    if byte_in(arena, byte, 0, LAST_ASCII):
        after = take_char(arena, table, cursor, byte, at.BETWEEN)
        if after and keeps_text(arena, cursor):
            byte_in(arena, byte, byte, byte)
        byte_in(arena, byte, arena[at.CHAR_LOW], arena[at.CHAR_HIGH])
        return after
    if not takes_any(arena, table, cursor, LAST_ASCII + 1, LAST_CHAR):
        return 0
    if not byte_in(arena, byte, 0xC2, 0xF4):
        return 0
    to_come = 1 if byte < 0xE0 else 2 if byte < 0xF0 else 3
    bits = byte & 0x3F >> to_come
    after = _utf8(arena, table, cursor, bits, to_come, _least_of_length(to_come))
    # Regular lead bytes of one length act alike for as far as their characters do.
    last = byte
    if after and arena[after + at.PHASE] == at.UTF8_TAKEN + to_come:
        regular = 0xDF if byte < 0xE0 else 0xEC if byte < 0xED else 0xEF if byte < 0xF0 else 0xF3
        last = min(byte + (arena[at.CHAR_HIGH] + 1 >> 6 * to_come) - 1 - bits, regular)
    byte_in(arena, byte, byte, last)
    return after


@device
def _hex_digit(arena: Words, byte: int, canonical: int) -> int:
    """The digit's value, or a negative number."""
    if byte_in(arena, byte, _DIGIT_0, _DIGIT_9):
        return byte - _DIGIT_0
    if byte_in(arena, byte, _LOWER_A, _LOWER_F):
        return byte - _LOWER_A + 10
    if not canonical and byte_in(arena, byte, _UPPER_A, _UPPER_F):
        return byte - _UPPER_A + 10
    return -1


@device
def _astral(high_surrogate: int, low_surrogate: int) -> int:
    offset = (high_surrogate - FIRST_HIGH_SURROGATE << 10) + low_surrogate - FIRST_LOW_SURROGATE
    return FIRST_ASTRAL + offset


@device
def _hex(arena: Words, table: int, cursor: int, partial: int, to_come: int) -> int:
    """The cursor after `\\u` and the digits `partial`."""
    low = partial << 4 * to_come
    high = low + (1 << 4 * to_come) - 1
    phase = at.HEX + to_come
    if arena[table + at.CANONICAL]:
        for char in range(low, min(high + 1, FIRST_PRINTABLE)):
            if not _HAS_SHORT_ESCAPE >> char & 1 and takes_any(arena, table, cursor, char, char):
                return _within(arena, table, cursor, phase, partial, char, char, 0)
        return 0
    if high < FIRST_HIGH_SURROGATE or low > LAST_SURROGATE:
        return _within(arena, table, cursor, phase, partial, low, high, at.HEX_TAKEN + to_come)
    first = _astral(max(low, FIRST_HIGH_SURROGATE), FIRST_LOW_SURROGATE)
    last = _astral(min(high, FIRST_LOW_SURROGATE - 1), LAST_SURROGATE)
    if takes_any(arena, table, cursor, first, last) or takes_any(arena, table, cursor, low, high):
        return _in_phase(arena, cursor, phase if to_come else at.PAIR_BACKSLASH, partial)
    return 0


@device
def _escape(arena: Words, table: int, cursor: int, byte: int) -> int:
    if byte_in(arena, byte, LETTER_U, LETTER_U):
        return _hex(arena, table, cursor, 0, 4)
    if byte_in(arena, byte, SLASH, SLASH) and arena[table + at.CANONICAL]:
        return 0
    for index, letter in enumerate(_ESCAPE_LETTERS):
        if byte_in(arena, byte, letter, letter):
            return take_char(arena, table, cursor, _ESCAPED_CHARS[index], at.BETWEEN)
    return 0


@device
def take_byte(arena: Words, table: int, cursor: int, byte: int) -> int:
    """The cursor after a byte that is not the closing quote, or 0."""
    phase, partial = arena[cursor + at.PHASE], arena[cursor + at.PARTIAL]
    if phase == at.BETWEEN:
        return _between_chars(arena, table, cursor, byte)
    if phase == at.ESCAPE:
        return _escape(arena, table, cursor, byte)
    if phase == at.PAIR_BACKSLASH or phase == at.PAIR_U:
        expected = BACKSLASH if phase == at.PAIR_BACKSLASH else LETTER_U
        following = at.PAIR_U if phase == at.PAIR_BACKSLASH else at.PAIR_HEX + 4
        matches = byte_in(arena, byte, expected, expected)
        return _in_phase(arena, cursor, following, partial) if matches else 0

    family, to_come = phase & ~at.STILL_TO_COME, (phase & at.STILL_TO_COME) - 1
    is_utf8 = family < at.HEX
    if is_utf8:
        digit = byte & 0x3F if byte_in(arena, byte, 0x80, 0xBF) else -1
    else:
        digit = _hex_digit(arena, byte, arena[table + at.CANONICAL])
    if digit < 0:
        return 0
    if family == at.UTF8_TAKEN or family == at.HEX_TAKEN:
        return _in_phase(arena, cursor, phase - 1, 0)

    byte_in(arena, byte, byte, byte)
    if is_utf8:
        # No bits yet means that the lead byte was 0xE0 or 0xF0, which allow overlong forms.
        least = _least_of_length(to_come + 1) if partial == 0 else 0
        return _utf8(arena, table, cursor, partial << 6 | digit, to_come, least)
    partial = partial << 4 | digit
    if family == at.HEX:
        return _hex(arena, table, cursor, partial, to_come)
    pair = partial << 4 * to_come
    low = max(pair & 0xFFFF, FIRST_LOW_SURROGATE)
    high = min((pair & 0xFFFF) + (1 << 4 * to_come) - 1, LAST_SURROGATE)
    low, high = _astral(pair >> 16, low), _astral(pair >> 16, high)
    return _within(arena, table, cursor, phase - 1, partial, low, high, 0)
