"""What is true only of English: the words that extraction looks for in a schema or a text."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FILLERS = _words(
    """a an the of or and as in on at to for by with from is are be was it its this that whether if
    has have get there than out such one kind type level word words text uses part any gets"""
)
NEGATIONS = _words("no not non never t without neither nor")
ENDINGS = re.compile(r"(?<=...)(ing|ed|e|es|s)$")
PLACEHOLDER = re.compile(
    r'\W*(?:n/?a|none|null|nil|unknown|tbd|not (?:given|specified|provided))\W*|[-—?"\s]*', re.I
)

# In a description, before examples of a value.
SUCH_AS = re.compile(r"\b(?:such as|e\.g\.|for example|for instance|like)", re.IGNORECASE)

_LANGUAGES = """english french german spanish italian portuguese dutch polish russian ukrainian
    turkish arabic hindi chinese japanese korean swedish danish norwegian finnish greek czech"""
NAMES_OF_COMMENTS = _words(
    f"""summary synopsis gist tldr overview recap paraphrase rewrite rewritten translation
    translated category categories classification topic topics theme themes sentiment tone mood
    emotion intent reasoning rationale explanation justification analysis assessment verdict
    conclusion suggestion suggestions recommendation recommendations advice reply slug normalized
    normalised corrected inferred takeaway takeaways priority urgency {_LANGUAGES}"""
)
# The last word of a name.
NAMES_OF_DETAILS = _words("id code number date time url email address to by name title value")
ASKS_TO_WRITE = re.compile(
    r"\b(summar|translat|paraphras|rephras|rewrit|classif|categori[sz]|explain|inferred"
    r"|(infer|invent|generate|guess|convert)\b|normali[sz]|own words"
    r"|(one|single|short|few|two)[- ](sentence|word)"
    rf"|in(to)? ({'|'.join(_LANGUAGES.split())}))",
    re.IGNORECASE,
)
ASKS_TO_COPY = re.compile(r"\b(as (print|writt|word|spel|it appear)|verbatim|copied)", re.I)

NAMES_A_SCALE = re.compile(r"\b(?:thousands?|[mb]illions?|k|km)\b")
PARTS_OF_A_DATE = "year month day date hour minute second time"
SHORT_TIME_UNITS = {"secs": "second", "sec": "second", "mins": "minute", "hrs": "hour"}
