"""Detection of numeric codes for a missing value, such as -9999, or 99 on a scale from 1 to 5."""

import re

import numpy as np
from numpy.typing import NDArray

# Conventional codes: 9, 99, 999.9, 97, 998, 77, 8888, 666 and their negatives.
CODE_PATTERN = re.compile(r"-?(9+(\.9+)?|9+[5-8]|7+|8+|666+)")
NINES_PATTERN = re.compile(r"-?9{3,}")
# A value is frequent from this row count and this fraction of the rows.
MIN_FREQUENT_ROWS, MIN_FREQUENT_FRACTION = 4, 0.02
# The minimum distance between a code and the other values, in multiples of their range.
FREQUENT_GAP, RARE_GAP, UNCONVENTIONAL_GAP, NEW_ROW_GAP = 0.5, 5.0, 20.0, 2.0
# An extreme age is more plausible than an equally extreme score.
AGE_GAP_FACTOR = 4.0
# Below this magnitude, an isolated value may be a count or the limit of a normalized scale.
MIN_LARGE_CODE = 50
MAX_CODES_PER_TAIL = 6
MIN_SPIKE_RATIO = 5


def find_missing_codes(numbers: NDArray, is_age: bool = False) -> list[float]:
    """Return the distinct missing-value codes among `numbers`, in ascending order.

    Parameters
    ----------
    numbers
        The values of one column, without NaN.
    is_age
        Whether the column is an age in years, where a code must be `AGE_GAP_FACTOR` times as distant.
    """
    values, counts = np.unique(numbers, return_counts=True)
    is_frequent = counts >= max(MIN_FREQUENT_ROWS, MIN_FREQUENT_FRACTION * len(numbers))
    gap_factor = AGE_GAP_FACTOR if is_age else 1.0
    is_code = _mark_interior_spikes(values, counts, is_frequent)
    # Codes in one tail widen the reference range of the other tail, so test each pair of tail lengths.
    max_low_count, max_high_count = (
        _count_possible_codes(values[::step], is_frequent[::step]) for step in (1, -1)
    )
    for low_count, high_count in np.ndindex(max_low_count + 1, max_high_count + 1):
        stop = len(values) - high_count
        valid_values = values[low_count:stop]
        if all(map(_is_conventional_code, valid_values)):
            continue
        tails = [tail for tail in (np.arange(low_count), np.arange(stop, len(values))) if len(tail)]
        if all(
            _is_code_tail(values[tail], bool(is_frequent[tail].any()), valid_values, gap_factor)
            for tail in tails
        ):
            is_code[:low_count] = is_code[stop:] = True
    return values[is_code].tolist()


def mark_unseen_codes(numbers: NDArray, low: float, high: float) -> NDArray:
    """Mark the codes among the `numbers` of new rows, given valid values from `low` to `high`."""
    gaps = np.maximum(low - numbers, numbers - high)
    is_distant = (gaps >= NEW_ROW_GAP * (high - low)) & (np.abs(numbers) >= MIN_LARGE_CODE)
    is_candidate = is_distant | ((numbers < 0) & (low >= 0))
    return np.isin(
        numbers, [value for value in np.unique(numbers[is_candidate]) if _is_conventional_code(value)]
    )


def _is_conventional_code(value: float) -> bool:
    return bool(CODE_PATTERN.fullmatch(f"{value:.15g}"))


def _count_possible_codes(values: NDArray, is_frequent: NDArray) -> int:
    """Count the leading `values` that could be codes."""
    count = 0
    while count < min(MAX_CODES_PER_TAIL, len(values)) and (
        is_frequent[count] or _is_conventional_code(values[count])
    ):
        count += 1
    return count


def _is_code_tail(tail: NDArray, is_frequent: bool, valid_values: NDArray, gap_factor: float) -> bool:
    """Test whether the extreme values `tail` are codes, given the sorted `valid_values`."""
    gap = max(valid_values[0] - tail.max(), tail.min() - valid_values[-1])
    relative_gap = gap / (np.ptp(valid_values) or max(abs(valid_values[0]), 1.0)) / gap_factor
    is_large = bool(np.abs(tail).min() >= MIN_LARGE_CODE)
    is_only_negative = tail.max() < 0 <= valid_values[0]
    if not all(map(_is_conventional_code, tail)):
        if not is_frequent or len(tail) > 1 or len(valid_values) < 3:
            return False
        if tail[0] == -1:
            return bool(valid_values[0] >= 1)
        return is_large and relative_gap >= UNCONVENTIONAL_GAP
    if is_large:
        return is_only_negative or relative_gap >= (FREQUENT_GAP if is_frequent else RARE_GAP)
    # A single digit is a code only next to an integer scale, with unused values in between.
    is_integer_scale = bool((valid_values % 1 == 0).all()) and gap >= 3 and relative_gap >= FREQUENT_GAP
    return is_frequent and len(valid_values) > 1 and (is_only_negative or is_integer_scale)


def _mark_interior_spikes(values: NDArray, counts: NDArray, is_frequent: NDArray) -> NDArray:
    """Mark codes such as 9999 within a wide range, where other values seldom repeat."""
    is_code = np.zeros(len(values), bool)
    if len(values) >= 20:
        for index in np.flatnonzero(is_frequent & (counts >= MIN_SPIKE_RATIO * np.quantile(counts, 0.9))):
            is_code[index] = bool(NINES_PATTERN.fullmatch(f"{values[index]:.15g}"))
    return is_code
