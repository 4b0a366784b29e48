import random
from datetime import date, timedelta

import dateparser
import pytest

from edgegram.text.dates import Calendar, Doubt
from edgegram.text.moments import Kind, Moments, stated_today

TODAY = date(2025, 3, 5)  # A Wednesday.


def found(text, kind, **calendar):
    return Moments(text, Calendar(**{"today": TODAY, **calendar})).of(kind)


def days(text, **calendar):
    return " ".join(str(each.value.date()) for each in found(text, Kind.DATE, **calendar))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Paid 7 October 2024.", "2024-10-07"),
        ("Sept. 3rd, 2021", "2021-09-03"),
        ("on the twenty-first of May 1999", "1999-05-21"),
        ("the 2nd day of July, 2020", "2020-07-02"),
        ("09-Feb-24", "2024-02-09"),
        ("DOB 09FEB61", "1961-02-09"),
        ("2024/2/9 and 2024.02.10", "2024-02-09 2024-02-10"),
        ("scan_20240209 or 20240209T101500Z", "2024-02-09"),
        ("31.01.99", "1999-01-31"),
        ("Berlin, den 3. März 2023", "2023-03-03"),
        ("le 1er février 2022", "2022-02-01"),
        ("15 de septiembre de 2024", "2024-09-15"),
        ("9 giugno 2021", "2021-06-09"),
        ("Signed on 4 maart 2020 by the board", "2020-03-04"),
        ("14 марта 2025 г.", "2025-03-14"),
        ("5 października 2023 r.", "2023-10-05"),
        ("12 Ağustos 2022 tarihinde", "2022-08-12"),
        ("2025年3月14日に会議", "2025-03-14"),
        ("2024년 11월 2일", "2024-11-02"),
        ("٢٠٢٤/٠٢/٠٩", "2024-02-09"),
        ("Friday, 4 April 2025", "2025-04-04"),
        ("12 to 15 June 2026", "2026-06-12 2026-06-15"),
        ("June 12-15, 2026", "2026-06-12 2026-06-15"),
        ("from December 30 to January 2, 2027", "2026-12-30 2027-01-02"),
        ("(2 June 1901–9 May 1980)", "1901-06-02 1980-05-09"),
        ("June 2, 1901-May 9, 1980", "1901-06-02 1980-05-09"),
        ("July 4th of 1995, or 5 July in 1996", "1995-07-04 1996-07-05"),
        ("on July 4 at 10", "2025-07-04"),
        ("out on April 10th, back on the 14th", "2025-04-10 2025-04-14"),
        ("the 3rd", "2025-04-03"),
        ("the 9th of next month", "2025-04-09"),
        ("due on 4/25", "2025-04-25"),
        ("today, tomorrow or the day after tomorrow", "2025-03-05 2025-03-06 2025-03-07"),
        ("next Friday", "2025-03-07"),
        ("next Wednesday, not last Wednesday", "2025-03-12 2025-02-26"),
        ("Friday next week", "2025-03-14"),
        ("in two weeks, or 3 days ago", "2025-03-19 2025-03-02"),
        ("Wir kommen übermorgen oder in drei Tagen", "2025-03-07 2025-03-08"),
        ("vendredi prochain", "2025-03-07"),
        ("el pedido llegó hace 2 días", "2025-03-03"),
        ("明日の会議", "2025-03-06"),
        ("version 1.2.10 on 10.0.0.1, 3 out of 5, 2/3 cup", ""),
        ("the 2nd floor; 5 may be enough; I sat in the sun", ""),
        ("30 February 2025, 2025-13-01, 2023-02-29", ""),
    ],
)
def test_dates(text, expected):
    assert days(text) == expected


@pytest.mark.parametrize(
    ("text", "order", "first", "is_ambiguous"),
    [
        ("Due 03/04/2025", None, "2025-03-04", True),
        ("£5 due 03/04/2025", None, "2025-04-03", True),
        ("Due 03/04/2025", "DMY", "2025-04-03", False),
        ("Due 03/04/25", "YMD", "2003-04-25", False),
        ("Due 25/04/2025", "MDY", "2025-04-25", False),
        ("Due 04/04/2025", None, "2025-04-04", False),
        ("Due 03/04/2025, sent 28/02/2025", None, "2025-04-03", False),
        ("Due 03/04/2025, sent 02/28/2025", None, "2025-03-04", False),
        ("Due 03/04/2025, sent 2 March 2025", None, "2025-04-03", False),
        ("Facture du 03/04/2025", None, "2025-04-03", False),
        ("Due 03.04.2025", None, "2025-04-03", False),
    ],
)
def test_the_order_of_day_and_month(text, order, first, is_ambiguous):
    moment = found(text, Kind.DATE, order=order)[0]
    assert (str(moment.value.date()), moment.doubt is Doubt.ORDER) == (first, is_ambiguous)


def test_a_missing_year():
    assert days("on 5 January", today=date(2025, 12, 20)) == "2026-01-05"
    assert days("on 5 June", today=date(2025, 12, 20)) == "2025-06-05"
    assert days("Dec 30 23:59:01 host", today=date(2026, 2, 1)) == "2025-12-30"
    assert days("Met 12 March 2019. Next on 11 June.", today=None) == "2019-03-12 2019-06-11"
    assert days("Today is 1 May 2020. See you tomorrow", today=None).endswith("2020-05-02")
    assert stated_today("as ISO; today is Monday 2024-01-08") == date(2024, 1, 8)
    assert stated_today("not before today, 2 days from 2024-01-08") is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("at 2 pm", "14:00:00"),
        ("12:15am or 12 p.m.", "00:15:00 12:00:00"),
        ("9.45am", "09:45:00"),
        ("noon until midnight", "12:00:00 00:00:00"),
        ("half past two in the afternoon", "14:30:00"),
        ("a quarter to 9 pm", "20:45:00"),
        ("seven thirty pm", "19:30:00"),
        ("tomorrow evening at 6", "18:00:00"),
        ("dinner at 7", "19:00:00 07:00:00"),
        ("2-4pm", "14:00:00 16:00:00"),
        ("from 9 to 5 pm", "09:00:00 17:00:00"),
        ("09:00-12:00", "09:00:00 12:00:00"),
        ("um 14.30 Uhr", "14:30:00"),
        ("rendez-vous à 9h15 ou à 18h", "09:15:00 18:00:00"),
        ("a las 5 de la tarde", "17:00:00"),
        ("午後3時半", "15:30:00"),
        ("3 PM EST", "15:00:00-05:00"),
        ("08:01:02.250+05:30", "08:01:02.250000+05:30"),
        ("at 5 dollars, fe80::12:34, 00:1a:22:33:44:55, 25:61", ""),
    ],
)
def test_times(text, expected):
    assert " ".join(str(each.value.timetz()) for each in found(text, Kind.TIME)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[09/Feb/2024:23:59:01 -0800] GET /", "2024-02-09T23:59:01-08:00"),
        ("Feb 9 07:05:01 web cron[1]: ok", "2025-02-09T07:05:01"),
        ("Tue, 1 Jul 2003 10:52:37 +0200", "2003-07-01T10:52:37+02:00"),
        ("Tue Jul 1 10:52:37 2003", "2003-07-01T10:52:37"),
        ("2024-02-09 10:00:01,500 INFO", "2024-02-09T10:00:01.500000"),
        ("2024-02-09T10:00:01Z", "2024-02-09T10:00:01+00:00"),
        ("20240209T101500Z", "2024-02-09T10:15:00+00:00"),
        ("3pm on Friday", "2025-03-07T15:00:00"),
        ("am 3. April 2025 um 9 Uhr", "2025-04-03T09:00:00"),
        ("May 2 from 2 to 4 pm", "2025-05-02T14:00:00 2025-05-02T16:00:00"),
        ("May 2 at 9am until May 3 at 5pm", "2025-05-02T09:00:00 2025-05-03T17:00:00"),
        ("May 2", "2025-05-02T00:00:00"),
    ],
)
def test_dates_with_times(text, expected):
    assert " ".join(each.value.isoformat() for each in found(text, Kind.DATE_TIME)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 hour and 5 minutes", "PT1H5M"),
        ("1h30m or 2h15", "PT1H30M PT2H15M"),
        ("a 45-minute walk", "PT45M"),
        ("half an hour, then an hour and a half", "PT30M PT1H30M"),
        ("two and a half days", "P2DT12H"),
        ("3 weeks; 1 week 2 days", "P3W P9D"),
        ("1 hour 5 seconds", "PT1H0M5S"),
        ("PT20M", "PT20M"),
        ("Es dauert zwei Stunden und 10 Minuten", "PT2H10M"),
        ("1:02:03", "PT1H2M3S"),
        ("5 men on 3 May", ""),
    ],
)
def test_durations(text, expected):
    assert " ".join(each.value.iso() for each in found(text, Kind.DURATION)) == expected


def test_a_span_is_in_the_record_and_not_its_gloss():
    text = "Twenty-two guests come on the first of May at seven pm."
    [moment] = found(text, Kind.DATE_TIME)
    assert text[slice(*moment.span)] == "first of May at seven pm"


@pytest.mark.parametrize(
    "layout",
    ["%d %B %Y", "%B %d, %Y", "%a, %d %b %Y %H:%M:%S", "%Y-%m-%d %H:%M", "%d-%b-%Y %I:%M %p"],
)
def test_it_agrees_with_dateparser(layout):
    chooser = random.Random(layout)
    for _ in range(20):
        moment = dateparser.parse("1990-01-01") + timedelta(seconds=chooser.randrange(10**9))
        text = moment.strftime(layout)
        [ours] = found(f"Sent {text} by post", Kind.DATE_TIME)
        assert ours.value == dateparser.parse(text, languages=["en"]), text


def test_no_text_breaks_it():
    chooser = random.Random(0)
    words = """0 1 00 12 24 29 31 60 99 0000 2024 9999 feb may março next last friday at to in ago
        the 31st pm h t z + - / . : , 年 月 時 İ ٣ days year half and der le today is"""
    for _ in range(1500):
        picked = chooser.choices(words.split(), k=chooser.randint(1, 8))
        text = "".join(word + chooser.choice(["", " "]) for word in picked)
        for kind in Kind:
            for moment in found(text, kind, today=chooser.choice([None, TODAY])):
                assert 0 <= moment.span[0] < moment.span[1] <= len(text), text
