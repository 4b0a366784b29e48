"""A record with its calendar words put into English, so that one grammar reads all languages.

The names of months, weekdays and units come from dateparser's locales. Its parser is not used: it
gives no spans for a text, and fills in a missing day or year without saying so.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import Any

from edgegram.text.durations import UNITS
from edgegram.text.languages import ENGLISH, LANGUAGES, language_of
from edgegram.text.number_words import small_numbers
from edgegram.text.source import Span, folded

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_UNSPACED = frozenset({"ja", "ko", "zh", "th"})
# A shorter weekday is an abbreviation, and too often also a word.
_SHORTEST_WEEKDAY, _SHORTEST_CLUE = 5, 4
_DAY_WORD_YEAR = re.compile(r"\d\.? (?:de )?([^\W\d_]{3,})\.?,? (?:de )?(?:19|20)\d\d\b")
# What the locales lack.
_EXTRAS = {
    "de": """next: nächsten, nächster, nächste, kommenden; last: letzten, letzter, vergangenen;
        o'clock: uhr; at: um; to: bis; in the morning: morgens, früh, vormittags;
        in the evening: abends, abend, nachmittags, nachmittag; noon: mittag;
        0.5 hour: eine halbe stunde; 1.5: anderthalb, eineinhalb; 1: eine; and: und""",
    "fr": """next: prochain; last: dernier; at: à; to: au; in the morning: du matin; noon: midi;
        in the evening: du soir, de l'après-midi; 0.5 hour: une demi-heure; and: et""",
    "es": """next: próximo, que viene; last: pasado; at: a las, a la; to: a, al, hasta; and: y;
        in the morning: de la mañana, por la mañana; noon: mediodía; 0.5 hour: media hora;
        in the evening: de la tarde, de la noche, por la tarde; in 2 day: pasado mañana""",
    "it": """next: prossimo; last: scorso; at: alle, alle ore, dalle; to: al; and: e;
        in the morning: di mattina, del mattino; in the evening: di sera, del pomeriggio;
        noon: mezzogiorno; 0.5 hour: mezz'ora""",
    "pt": """next: próxima, próximo; last: passada, passado; at: às; to: até; and: e;
        in the morning: da manhã; in the evening: da tarde, da noite; noon: meio-dia;
        0.5 hour: meia hora""",
    "nl": """next: volgende, aanstaande; last: vorige, afgelopen; at: om; to: tot; and: en;
        in the morning: 's ochtends; in the evening: 's avonds, 's middags""",
    "sv": "at: kl, kl., klockan; next: nästa",
    "da": "at: kl, kl., klokken; next: næste",
    "fi": "at: klo, kello",
    "ru": """next: следующий, следующую, следующее; last: прошлый, прошлую;
        in the morning: утра; in the evening: вечера""",
    "ja": "morning: 午前; evening: 午後; later: 後; ago: 前; hour: 時間; minute: 分間",
    "zh": """morning: 上午, 早上, 午前; evening: 下午, 晚上, 午後; later: 后; ago: 前; day: 天;
        hour: 小时, 个小时; minute: 分钟""",
    "ko": "morning: 오전; evening: 오후, 저녁; later: 후; hour: 시간",
}


class Gloss:
    """`text` is in lower case, with ASCII digits in place of others and of number words."""

    def __init__(self, record: str) -> None:
        self.language = language_of(record)
        plain = re.sub(r"\d", lambda digit: str(unicodedata.decimal(digit[0])), folded(record))
        plain = plain.translate({ord("’"): "'", ord("–"): "-", ord("："): ":"})
        self.language = self._language_of_its_dates(plain) or self.language
        pieces: list[str] = []
        self._starts: list[int] = []
        self._ends: list[int] = []
        done = 0
        for (start, end), english in [*self._translations(plain), ((len(plain),) * 2, "")]:
            pieces += plain[done:start], english
            self._starts += [*range(done, start), *[start] * len(english)]
            self._ends += [*range(done + 1, start + 1), *[end] * len(english)]
            done = end
        self.text = "".join(pieces)

    def span(self, start: int, end: int) -> Span:
        """The place in the record of a stretch of `text`."""
        return self._starts[start], self._ends[end - 1]

    def _translations(self, plain: str) -> Iterator[tuple[Span, str]]:
        if self.language in (None, ENGLISH):
            yield from small_numbers(plain)
            return
        pattern, words = _dictionary(self.language)
        padding = " " * (self.language in _UNSPACED)
        for found in pattern.finditer(plain):
            yield found.span(), padding + words[found[0]] + padding

    def _language_of_its_dates(self, plain: str) -> str | None:
        """A few words may show no language, or another than that of the month which they name."""
        english = (*MONTHS, *WEEKDAYS)
        words = _DAY_WORD_YEAR.findall(plain)
        if self.language is None:
            words += re.findall(rf"[^\W\d_]{{{_SHORTEST_CLUE},}}", plain)
        for word in dict.fromkeys(words):
            if not any(name.startswith(word) for name in english):
                speakers = _speakers().get(word, [])
                if speakers and self.language not in speakers:
                    return speakers[0]
        return None


@cache
def _locale(language: str) -> dict[str, Any]:
    from dateparser.languages.loader import default_loader

    return dict(default_loader.get_locale(language).info)


@cache
def _speakers() -> dict[str, list[str]]:
    """For the name of a month or a day, the languages that have it."""
    speakers: dict[str, list[str]] = {}
    for language in LANGUAGES[1:]:
        for word, english in _words(language).items():
            if english in (*MONTHS, *WEEKDAYS, "0 day ago", "in 1 day", "in 2 day"):
                speakers.setdefault(word, []).append(language)
    return speakers


@cache
def _dictionary(language: str) -> tuple[re.Pattern[str], dict[str, str]]:
    words = _words(language)
    choice = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    edges = ("", "") if language in _UNSPACED else (r"(?<![^\W\d])", r"(?![^\W\d])")
    return re.compile(f"(?:{choice})".join(edges)), words


def _words(language: str) -> dict[str, str]:
    """Where a word has two meanings, the later one here wins."""
    locale, is_unspaced = _locale(language), language in _UNSPACED
    pairs = [
        (word, digits)
        for rule in locale.get("simplifications", ())
        for word, digits in rule.items()
        if word.isalpha() and str(digits).isdigit() and not is_unspaced
    ]
    for english in ("in", "ago", *UNITS, *WEEKDAYS, *MONTHS):
        shortest = _SHORTEST_WEEKDAY if english in WEEKDAYS and not is_unspaced else 2
        # Chinese, Japanese and Korean number their months, which the grammar reads as they are.
        names = (name for name in locale.get(english, ()) if not re.search(r"\d|月$", name))
        pairs += [(name, english) for name in names if len(name) >= shortest]
    for english, phrases in locale.get("relative-type", {}).items():
        pairs += [(phrase, english) for phrase in phrases if len(phrase) > 1]
    for entry in filter(None, _EXTRAS.get(language, "").split(";")):
        english, _, listed = entry.partition(":")
        pairs += [(phrase.strip(), english.strip()) for phrase in listed.split(",")]
    return {folded(word).replace("’", "'"): str(english) for word, english in pairs}
