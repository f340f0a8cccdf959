"""Comparing session names: their equivalence, and the temporal order that they imply, if any."""

import re
from functools import cache

from gashap.cohort.names import normalize_bids_label

INITIAL_VISIT_NAMES = ("sc", "scmri", "screening", "bl", "base", "baseline", "init", "initial", "first")
MONTHS_PER_UNIT = {"d": 1 / 30.4, "day": 1 / 30.4, "w": 7 / 30.4, "wk": 7 / 30.4, "week": 7 / 30.4}
MONTHS_PER_UNIT |= {"m": 1, "mo": 1, "month": 1, "y": 12, "yr": 12, "year": 12}
BEFORE_EVENT = re.compile(r"(?:pre|before)(.*)")
AFTER_EVENT = re.compile(r"(?:post|after|intra)(.*)")
FOLLOW_UP = re.compile(r"followup.*|fu\d*")
# v01 to v03 are ADNI2's codes, and 4_sc and 4_bl ADNI4's. `init` is a returning subject's visit.
BASELINE_PATTERN = re.compile(r"4?(sc|scmri|bl)|v0[123]|m0|.*(screening|baseline).*")


@cache
def normalize_visit_code(code: str) -> str:
    """Return a code that is equal for m06, ses-M006 and "ADNI1/GO Month 6"."""
    label = normalize_bids_label(code, "ses").lower()
    months = re.fullmatch(r"(?:m|(?:adni\w*)?month)(\d+)(?:mri)?(?:newpt)?", label)
    return f"m{int(months[1])}" if months else label


@cache
def is_earlier_name(first: str, second: str) -> bool:
    """Return whether the session name `first` denotes an earlier visit than `second`, never by alphabet."""
    labels = [normalize_bids_label(name, "ses").lower() for name in (first, second)]
    first_label, second_label = labels
    if not first_label or not second_label:
        return False
    if second_label in INITIAL_VISIT_NAMES:
        return first_label in INITIAL_VISIT_NAMES[: INITIAL_VISIT_NAMES.index(second_label)]
    if first_label in INITIAL_VISIT_NAMES:
        return second_label == "pre" or not (BEFORE_EVENT.match(second_label) or "screen" in second_label)
    first_months, second_months = map(_parse_months, labels)
    if first_months is not None and second_months is not None:
        return first_months < second_months
    if re.sub(r"\d+", "0", first_label) == re.sub(r"\d+", "0", second_label):
        return _parse_numbers(first) < _parse_numbers(second)
    if before_match := BEFORE_EVENT.fullmatch(first_label):
        if after_match := AFTER_EVENT.fullmatch(second_label):
            # Both must refer to one event: pre2 may follow post1.
            event = after_match[1]
            return event.startswith(before_match[1]) or not event or _parse_months(event) is not None
        return second_months is not None or bool(FOLLOW_UP.fullmatch(second_label))
    return second_label == f"re{first_label}"  # test and retest, scan and rescan


def _parse_months(label: str) -> float | None:
    """Return the months since baseline that a label such as m06, y1 or 18months denotes."""
    number, unit = re.sub(r"\D", "", label), re.sub(r"\d|s$", "", label)
    return int(number) * MONTHS_PER_UNIT[unit] if number and unit in MONTHS_PER_UNIT else None


def _parse_numbers(name: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"[0-9]+", name)]
