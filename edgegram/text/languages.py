"""Which language a record is in, as far as its dates and numbers depend on that."""

import re
from collections import Counter

ENGLISH = "en"
# Common words that give a language away. Parts of names, such as "de" and "van", do not.
_MARKERS = {
    ENGLISH: """the and of is was are for with on at from to by this that have has will please i my
        Date Due Invoice Today January February March May June July October December""",
    "de": """der die das und ist vom mit für nicht ein eine einen zum zur bis über auf wir ich wird
        im um oder beträgt kostet Der Die Das Wir Ich Rechnung Datum Uhr Betrag Termin""",
    "fr": """le la les et est du au aux une pour avec sur dans nous je pas à en sera
        Le Facture Échéance Montant""",
    "es": "el la los las y es para con por una que al en está El Factura Fecha Importe",
    "it": "il lo la gli è per con una che alle al dal sono nel Il Fattura Scadenza Importo",
    "pt": "os é para com uma que em no na às não dia são Fatura Vencimento Valor",
    "nl": "het een en op voor met niet om ik wij uur tot Factuur Datum Bedrag",
    "sv": "och är att på för med inte till kl jag Faktura Förfallodatum",
    "da": "og er på til med ikke af kl jeg Faktura Dato",
    "fi": "ja ei että klo kanssa oli Lasku Eräpäivä",
    "pl": "się jest nie na dnia oraz dla że godzinie Faktura",
    "cs": "se na dne pro že je není Faktura Splatnost",
    "tr": "ve bir bu için ile saat tarihinde Fatura Tarih",
    "id": "dan yang untuk dengan pada tanggal saya pukul Tanggal",
    "ro": "și este pentru cu din pe ora Factura",
    "hu": "az és hogy nem egy óra Számla Dátum",
    "vi": "và là của ngày tháng cho vào lúc",
}
_WORDS = {language: frozenset(words.split()) for language, words in _MARKERS.items()}
# Japanese also has Chinese characters, and Ukrainian most of the Russian letters.
_SCRIPTS = {
    "ja": "[\u3040-\u30ff]",
    "ko": "[\uac00-\ud7af]",
    "zh": "[\u4e00-\u9fff]",
    "uk": "[єіїґ]",
    "ru": "[а-я]",
    "el": "[α-ω]{3}",
    "he": "[\u05d0-\u05ea]",
    "ar": "[\u0620-\u064a]",
    "hi": "[\u0900-\u097f]",
    "th": "[\u0e00-\u0e7f]",
}
LANGUAGES = (*_MARKERS, *_SCRIPTS)
YEAR_FIRST = frozenset({"ja", "ko", "zh", "hu", "sv"})
"""All others put the day first, but for English, which has both orders."""
DECIMAL_COMMA = frozenset(LANGUAGES) - {ENGLISH, "ja", "ko", "zh", "he", "ar", "hi", "th"}


def language_of(text: str) -> str | None:
    """None if no word says. English wins a tie."""
    words = re.findall(r"[^\W\d_]+", text)
    distinct = set(words)
    votes = Counter({language: len(distinct & markers) for language, markers in _WORDS.items()})
    for language, script in _SCRIPTS.items() if not text.isascii() else ():
        if re.search(script, text):
            votes[language] = sum(not word.isascii() for word in words)
            break
    language, count = votes.most_common(1)[0]
    return language if count else None
