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


def _uri_char(extra: str) -> str:
    return rf"([\w.~!$&'()*+,;={extra}-]|%{_HEX}{{2}})"


def _uri(relative: bool, plain: bool) -> str:
    ip_literal = rf"\[({_ipv6()}|[vV]{_HEX}+\.[\w.~!$&'()*+,;=:-]+)\]"
    host = f"{_uri_char('')}*" if plain else f"({_uri_char('')}*|{ip_literal})"
    segments = f"(/{_uri_char(':@/')}*)?"
    rooted = rf"//({_uri_char(':')}*@)?{host}(:\d*)?{segments}|/({_uri_char(':@')}+{segments})?"
    scheme = "[A-Za-z][A-Za-z0-9+.-]*:"
    rootless = f"{scheme}{_uri_char(':@')}+{segments}"
    if relative:
        scheme, rootless = f"({scheme})?", f"{rootless}|{_uri_char('@')}+{segments}"
    suffix = f"{_uri_char(':@/?')}*"
    return rf"({scheme}({rooted})?|{rootless})(\?{suffix})?(#{suffix})?"


# RFC 1123 and RFC 5321.
_ALNUM = "[A-Za-z0-9]"
_LABEL = f"{_ALNUM}([A-Za-z0-9-]{{0,61}}{_ALNUM})?"
_MAX_HOSTNAME = 253
_ATOM = r"[\w!#$%&'*+/=?^`{|}~-]+"
_DOT_STRING = rf"{_ATOM}(\.{_ATOM})*"
_QUOTED_STRING = r'"([ !#-\[\]-~]|\\[ -~])*"'
_DOMAIN = rf"{_ALNUM}+((-+|\.){_ALNUM}+)*"
_ADDRESS_LITERAL = rf"\[({_IPV4}|[Ii][Pp][Vv]6:{_ipv6()})\]"

_FULL = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}[Tt]{_TIME}",
    "duration": _duration(r"\d+"),
    "email": f"({_DOT_STRING}|{_QUOTED_STRING})@({_DOMAIN}|{_ADDRESS_LITERAL})",
    "hostname": rf"{_LABEL}(\.{_LABEL})*",
    "ipv4": _IPV4,
    "ipv6": _ipv6(),
    "uri": _uri(relative=False, plain=False),
    "uri-reference": _uri(relative=True, plain=False),
    "uuid": f"{_HEX}{{8}}(-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
}
_PLAIN = {
    "time": _PLAIN_TIME,
    "date-time": f"{_DATE}T{_PLAIN_TIME}",
    "duration": _duration(r"\d{1,9}"),
    "email": f"{_DOT_STRING}@{_DOMAIN}",
    "uri": _uri(relative=False, plain=True),
    "uri-reference": _uri(relative=True, plain=True),
}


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
