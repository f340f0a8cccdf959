"""The temporal order of one subject's scans."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from gashap.cohort.dates import infer_day_first, parse_date
from gashap.cohort.listing import Scan
from gashap.cohort.session_names import is_earlier_name
from gashap.errors import GashapError

SESSION_ENTITY = re.compile(r"(?<![A-Za-z0-9])ses-[A-Za-z0-9]+")


class Visit(NamedTuple):
    """The fields that order two visits, by decreasing priority."""

    date: datetime | None
    age: float | None
    name: str


def get_visit_name(scan: Scan) -> str:
    """Return the scan's session or, in a sheet without sessions, the `ses-` entity of its file name."""
    entity = None if scan.session else SESSION_ENTITY.search(scan.path.name)
    return entity[0] if entity else scan.session


def infer_date_formats(scans: Iterable[Scan]) -> list[bool]:
    """Return the values of `day_first` that are consistent with the dates of all `scans`."""
    return infer_day_first(scan.date or scan.session for scan in scans)


def sort_scans_by_time(scans: Sequence[Scan], date_formats: Sequence[bool]) -> list[Scan]:
    """Sort one subject's scans by date, age and session name, and within a visit by `preference`.

    Visits whose order is unknown get a reproducible one; `check_first_visit` detects them.

    Parameters
    ----------
    date_formats
        The possible values of `day_first`, from `infer_date_formats`.

    Raises
    ------
    GashapError
        If a date is invalid, or the order depends on whether the dates start with the day.
    """
    if len(scans) == 1:
        return list(scans)
    for scan in scans:
        if scan.date and not any(parse_date(scan.date, day_first) for day_first in date_formats):
            raise GashapError(f"{scan.origin}: {scan.date!r} is not a date. Write dates as 2020-01-31.")
    order, *other_orders = (_sort_scans(scans, day_first) for day_first in date_formats)
    if any(other_order != order for other_order in other_orders):
        dates = " and ".join(sorted({repr(scan.date or scan.session) for scan in scans}))
        raise GashapError(
            f"{order[0].origin}: which of {dates} is earliest depends on whether the day or the month "
            "comes first. Write dates as 2020-01-31."
        )
    return order


def check_first_visit(first: Scan, others: Iterable[Scan], day_first: bool) -> None:
    """Raise a `GashapError` unless `first` is known to be no later than each of `others`."""
    visit = _get_visit(first, day_first)
    for other in (_get_visit(scan, day_first) for scan in others):
        is_simultaneous = visit.date and visit.date == other.date and not _is_january_first(visit.date)
        if visit.name != other.name and not is_simultaneous and not _is_earlier(visit, other):
            raise GashapError(
                f"{first.origin}: no date, age or session name tells whether the visit {visit.name!r} or "
                f"{other.name!r} of {first.subject} is earlier. Give each visit a date (a sheet's column "
                "`date`, or `acq_time` in BIDS's scans.tsv or sessions.tsv), or set selection.visits to all."
            )


def _sort_scans(scans: Sequence[Scan], day_first: bool) -> list[Scan]:
    def get_tie_breaker(scan: Scan) -> list[Any]:
        return [_get_natural_key(get_visit_name(scan)), scan.preference, _get_natural_key(str(scan.path))]

    remaining: dict[Visit, list[Scan]] = {}
    for scan in sorted(scans, key=get_tie_breaker):
        remaining.setdefault(_get_visit(scan, day_first), []).append(scan)
    # A topological sort: with missing dates, visits are only partially ordered.
    sorted_scans = []
    while remaining:
        earliest = (visit for visit in remaining if not any(_is_earlier(other, visit) for other in remaining))
        sorted_scans += remaining.pop(next(earliest, next(iter(remaining))))
    return sorted_scans


def _get_visit(scan: Scan, day_first: bool) -> Visit:
    name = get_visit_name(scan)
    date = parse_date(scan.date or name, day_first)
    if date and _is_january_first(date):
        date = date.replace(hour=0, minute=0, second=0, microsecond=0)
    return Visit(date, scan.age, name)


def _is_january_first(date: datetime) -> bool:
    """Detect an anonymised date: it becomes 1 January, and its time of day then implies no order."""
    return (date.month, date.day) == (1, 1)


def _is_earlier(first: Visit, second: Visit) -> bool:
    if first.date and second.date and first.date != second.date:
        return first.date < second.date
    if first.age is not None and second.age is not None and first.age != second.age:
        return first.age < second.age
    return is_earlier_name(first.name, second.name)


def _get_natural_key(text: str) -> list[Any]:
    """Return a sort key that orders visit2 before visit10."""
    return [
        int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", text.casefold()))
    ]
