"""What the user says of a text's dates: which day it is, and in what order they are written."""

from datetime import date, datetime

from edgegram.errors import UsageError
from edgegram.text.dates import ORDERS, Calendar, Dates
from edgegram.text.gloss import Gloss


def calendar_of(today: date | str | None, order: str | None) -> Calendar:
    if order is not None and not (isinstance(order, str) and (order := order.upper()) in ORDERS):
        raise UsageError(f"the date order is DMY, MDY or YMD, not {order!r}")
    if isinstance(today, datetime):
        today = today.date()
    elif not (today is None or isinstance(today, date)):
        today = _one_day(today, order)
    return Calendar(today, order)


def _one_day(text: object, order: str | None) -> date:
    days = Dates(Gloss(text), Calendar(order=order)).days if isinstance(text, str) else []
    if len(days) != 1 or days[0].doubt:
        cause = f": {days[0].doubt.value}" if days and days[0].doubt else ""
        raise UsageError(f"today must be a date, not {text!r}{cause}", "write it as 2025-03-14")
    return days[0].value
