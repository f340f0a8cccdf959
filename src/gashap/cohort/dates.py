"""Parsing the dates in users' tables."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

import pandas as pd

# 03/04/2020: only the other dates can tell which of the two is the day.
DAY_AND_MONTH = re.compile(r"(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})\b")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# Anonymised BIDS dates are shifted to 1925 or earlier.
YEAR_PATTERN = re.compile(r"(?<!\d)(18|19|20)\d\d(\d{4})?(?!\d)|\d[ -][A-Za-z]{3}[ -]\d\d")
SPREADSHEET_SERIAL = re.compile(r"[2-5]\d{4}(\.\d+)?")


def infer_day_first(texts: Iterable[str]) -> list[bool]:
    """Return the values of `day_first` that are consistent with all of `texts`, or both if neither is."""
    dates = [match for text in texts if (match := DAY_AND_MONTH.match(text))]
    candidates = [
        day_first for day_first in (True, False) if all(int(date[1 + day_first]) <= 12 for date in dates)
    ]
    return candidates or [True, False]


@cache
def parse_date(text: str, day_first: bool = False) -> datetime | None:
    """Parse `text` to a timezone-aware datetime, or return None. With `day_first`, 03/04/2020 is 3 April."""
    if ISO_DATE.match(text):
        with suppress(ValueError):
            parsed = datetime.fromisoformat(text)
            return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    if parts := DAY_AND_MONTH.match(text):
        day, month = (parts[1], parts[2]) if day_first else (parts[2], parts[1])
        date_format = "%d %m %Y" if len(parts[3]) == 4 else "%d %m %y"
        date = pd.to_datetime(f"{day} {month} {parts[3]}", format=date_format, errors="coerce", utc=True)
    elif SPREADSHEET_SERIAL.fullmatch(text):
        date = pd.to_datetime(float(text), unit="D", origin="1899-12-30", utc=True)
    elif YEAR_PATTERN.search(text):
        date = pd.to_datetime(text.removeprefix("ses-"), format="mixed", errors="coerce", utc=True)
    else:
        return None
    return None if pd.isna(date) else date.to_pydatetime(warn=False)
