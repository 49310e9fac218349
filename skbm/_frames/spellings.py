"""Dates as people spell them, such as "2 Jan 2024" or "01/25/2024 09:30"."""

import re
from datetime import datetime
from itertools import product

_DATES = (
    *(mark.join(order) for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y")) for mark in "/.-"),
    *(
        spelling.replace("%b", month)
        for spelling in ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y")
        for month in ("%b", "%B")
    ),
    "%Y/%m/%d",
)
_CLOCKS = "", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"
_PATTERNS = [date + clock for date, clock in product(_DATES, _CLOCKS)]
_HAS_YEAR = re.compile(r"\b\d{4}\b")


def parse(texts: list[str], pattern: str) -> list[datetime] | None:
    """None unless every text follows this pattern of ``strptime``."""
    moment_of: dict[str, datetime] = {}
    try:
        for text in texts:
            if text not in moment_of:
                moment_of[text] = datetime.strptime(text.strip(), pattern)
    except ValueError:
        return None
    return [moment_of[text] for text in texts]


def find_pattern(texts: list[str]) -> str | None:
    """The one that every text follows. None if another fits too, as when no day is past 12."""
    if not _HAS_YEAR.search(texts[0]):
        return None
    fitting = [pattern for pattern in _PATTERNS if parse(texts, pattern)]
    # The name of May is its own abbreviation, which leaves no doubt about the date.
    meanings = {pattern.replace("%B", "%b") for pattern in fitting}
    return fitting[0] if len(meanings) == 1 else None


def spell(moment: datetime, pattern: str) -> str:
    """Some platforms would drop the leading zeros of an early year."""
    return moment.strftime(pattern.replace("%Y", f"{moment.year:04}"))
