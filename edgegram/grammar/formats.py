"""The string formats that JSON Schema names, as patterns written from their RFCs' grammars.

Each has a full form for checking. Some have a plainer subset for generation, which has no run of
digits without end, and nothing that common parsers reject.
"""

from __future__ import annotations

from functools import cache

from edgegram.grammar.ir import Text
from edgegram.grammar.regex_dfa import pattern_to_dfa
from edgegram.grammar.regex_syntax import parse_regex

_HEX = "[0-9A-Fa-f]"

# RFC 3339. Most date libraries have no year 0.
_MULTIPLE_OF_4 = "(0[48]|[2468][048]|[13579][26])"
_DATE = (
    r"((?!0000)\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])"
    r"|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    rf"|(\d\d{_MULTIPLE_OF_4}|{_MULTIPLE_OF_4}00)-02-29)"
)
_HOUR_MINUTE = r"([01]\d|2[0-3]):[0-5]\d"
_PLAIN_TIME = rf"{_HOUR_MINUTE}:[0-5]\d(\.\d{{1,9}})?(Z|[+-]{_HOUR_MINUTE})"
_DAY = 24 * 60
_LEAP_OFFSET_STEP = 30
"""Minutes. Every offset would take 11,000 states, and a new mask for each time of day."""


def _clock(minutes: int) -> str:
    return "{:02}:{:02}".format(*divmod(minutes % _DAY, 60))


def _leap_second(offset: int) -> str:
    """23:59:60 in UTC, as written `offset` minutes to the east."""
    zones = rf"\+{_clock(offset)}|-{_clock(-offset)}" + ("" if offset else "|[Zz]")
    return rf"{_clock(offset - 1)}:60(\.\d+)?({zones})"


_TIME = "({})".format(
    "|".join(
        [
            rf"{_HOUR_MINUTE}:[0-5]\d(\.\d+)?([Zz]|[+-]{_HOUR_MINUTE})",
            *map(_leap_second, range(0, _DAY, _LEAP_OFFSET_STEP)),
        ]
    )
)


def _duration(count: str) -> str:
    time = f"T({count}H({count}M({count}S)?)?|{count}M({count}S)?|{count}S)"
    date = f"({count}Y({count}M({count}D)?)?|{count}M({count}D)?|{count}D)"
    return f"P({date}({time})?|{time}|{count}W)"


# RFC 3986.
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"{_OCTET}(\.{_OCTET}){{3}}"
_GROUP = f"{_HEX}{{1,4}}"


def _ipv6() -> str:
    def up_to(groups: int) -> str:
        return f"({_GROUP}(:{_GROUP}){{0,{groups - 1}}})?::" if groups else "::"

    before_last_two = f"({_GROUP}:){{6}}"
    for leading in range(6):
        before_last_two += f"|{up_to(leading)}({_GROUP}:){{{5 - leading}}}"
    return f"(({before_last_two})({_GROUP}:{_GROUP}|{_IPV4})|{up_to(6)}{_GROUP}|{up_to(7)})"


# RFC 3987 adds these to a URI's unreserved characters, and the private ones to its query.
_INTERNATIONAL = r"\xA0-\uD7FF\uF900-\uFDCF\uFDF0-\uFFEF\u{E1000}-\u{EFFFD}" + "".join(
    rf"\u{{{plane:X}0000}}-\u{{{plane:X}FFFD}}" for plane in range(1, 14)
)
_PRIVATE = r"\uE000-\uF8FF\u{F0000}-\u{FFFFD}\u{100000}-\u{10FFFD}"
_PERCENT_ENCODED = f"%{_HEX}{{2}}"


def _uri(relative: bool, plain: bool = False, international: bool = False) -> str:
    def char(extra: str) -> str:
        letters = _INTERNATIONAL if international else ""
        return rf"([\w.~!$&'()*+,;={letters}{extra}-]|{_PERCENT_ENCODED})"

    ip_literal = rf"\[({_ipv6()}|[vV]{_HEX}+\.[\w.~!$&'()*+,;=:-]+)\]"
    host = f"{char('')}*" if plain else f"({char('')}*|{ip_literal})"
    segments = f"(/{char(':@/')}*)?"
    rooted = rf"//({char(':')}*@)?{host}(:\d*)?{segments}|/({char(':@')}+{segments})?"
    scheme = "[A-Za-z][A-Za-z0-9+.-]*:"
    rootless = f"{scheme}{char(':@')}+{segments}"
    if relative:
        scheme, rootless = f"({scheme})?", f"{rootless}|{char('@')}+{segments}"
    query = char(":@/?" + (_PRIVATE if international else ""))
    return rf"({scheme}({rooted})?|{rootless})(\?{query}*)?(#{char(':@/?')}*)?"


# RFC 6570 and RFC 6901.
_VARIABLE_CHAR = rf"(\w|{_PERCENT_ENCODED})"
_VARIABLE = rf"{_VARIABLE_CHAR}(\.?{_VARIABLE_CHAR})*(:[1-9]\d{{0,3}}|\*)?"
_URI_TEMPLATE = (
    rf"([!#$&-;=?-\[\]_a-z~{_INTERNATIONAL}{_PRIVATE}]|{_PERCENT_ENCODED}"
    rf"|\{{[+#./;?&=,!@|]?{_VARIABLE}(,{_VARIABLE})*\}})*"
)
_JSON_POINTER = "(/([^~]|~[01])*)?"
_REGEX_GROUP_DEPTH = 8


def _regex(depth: int) -> str:
    """ECMA-262's structure, as lax as its Annex B: any escape, and braces as characters."""
    atom = r"[^\\()\[|*+?^$]|\\[^]|\[([^\]\\]|\\[^])*\]"
    if depth:
        atom += rf"|\((\?([ims-]*:|<?[=!]|P?<\w+>))?{_regex(depth - 1)}\)"
    return rf"(({atom})([*+?]\??)?|[|^$]|\(\?[ims]+\))*"


# RFC 1123, RFC 5321 and RFC 6531.
_ALNUM = "[A-Za-z0-9]"
_LABEL = f"{_ALNUM}([A-Za-z0-9-]{{0,61}}{_ALNUM})?"
_MAX_HOSTNAME = 253


def _email(plain: bool = False, international: bool = False) -> str:
    letters = r"\x80-\u{10FFFF}" if international else ""
    atom = rf"[\w!#$%&'*+/=?^`{{|}}~{letters}-]+"
    word = f"[A-Za-z0-9{letters}]+"
    name, domain = rf"{atom}(\.{atom})*", rf"{word}((-+|\.){word})*"
    if plain:
        return f"{name}@{domain}"
    quoted = rf'"([ !#-\[\]-~{letters}]|\\[ -~])*"'
    return rf"({name}|{quoted})@({domain}|\[({_IPV4}|[Ii][Pp][Vv]6:{_ipv6()})\])"


_FULL = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}[Tt]{_TIME}",
    "duration": _duration(r"\d+"),
    "email": _email(),
    "idn-email": _email(international=True),
    "hostname": rf"{_LABEL}(\.{_LABEL})*",
    "ipv4": _IPV4,
    "ipv6": _ipv6(),
    "uri": _uri(relative=False),
    "uri-reference": _uri(relative=True),
    "iri": _uri(relative=False, international=True),
    "iri-reference": _uri(relative=True, international=True),
    "uri-template": _URI_TEMPLATE,
    "json-pointer": _JSON_POINTER,
    "relative-json-pointer": rf"(0|[1-9]\d*)(#|{_JSON_POINTER})",
    "regex": _regex(_REGEX_GROUP_DEPTH),
    "uuid": f"{_HEX}{{8}}(-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
}
_PLAIN = {
    "time": _PLAIN_TIME,
    "date-time": f"{_DATE}T{_PLAIN_TIME}",
    "duration": _duration(r"\d{1,9}"),
    "email": _email(plain=True),
    "idn-email": _email(plain=True, international=True),
    "iri": _uri(relative=False, plain=True, international=True),
    "iri-reference": _uri(relative=True, plain=True, international=True),
    "uri": _uri(relative=False, plain=True),
    "uri-reference": _uri(relative=True, plain=True),
}
FORMAT_NAMES = tuple(_FULL)


def format_text(name: str) -> Text | None:
    """None for a format that is not enforced."""
    if name not in _FULL:
        return None
    return _text(_FULL[name], _MAX_HOSTNAME if name == "hostname" else None)


def generated_format(name: str) -> Text | None:
    """The subset of `format_text(name)` that generation prefers."""
    return _text(_PLAIN[name], None) if name in _PLAIN else format_text(name)


@cache
def _text(pattern: str, max_length: int | None) -> Text:
    return Text(pattern_to_dfa(parse_regex(pattern), search=False), max_length=max_length)
