"""Type inference and parsing for the columns of an input table."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gashap.config.tabular import ValueRange
from gashap.errors import GashapError, suggest_choices
from gashap.io.tables import (
    detect_vocabulary,
    is_missing,
    normalize_column_name,
    normalize_level,
    parse_numbers,
)
from gashap.tabular.missing_codes import find_missing_codes, mark_unseen_codes

MIN_AGE_YEARS, MAX_AGE_YEARS = 0.0, 120.0


@dataclass(frozen=True)
class Column:
    """The type of a column: categorical if it has `levels`, and otherwise numeric.

    Attributes
    ----------
    low, high
        The bounds of a numeric column, if any. Values outside them are treated as missing.
    vocabulary
        The set of synonyms that applies to the levels; see `gashap.io.tables.levels`.
    missing_codes
        The numbers that encoded a missing value in the training table.
    valid_range
        The minimum and maximum known to be valid. A conventional code far outside them is also missing.
    """

    name: str
    levels: Sequence[str] = ()
    low: float | None = None
    high: float | None = None
    vocabulary: str | None = None
    missing_codes: Sequence[float] = ()
    valid_range: Sequence[float] = ()

    def parse_cells(self, cells: pd.Series) -> tuple[NDArray, NDArray]:
        """Convert the text `cells` to numbers or level indices.

        Returns
        -------
        values
            One float per cell, NaN where it is missing or rejected.
        is_rejected
            Marks the unknown levels, the out-of-range numbers and the missing-value codes.
        """
        is_blank = is_missing(cells).to_numpy()
        if self.levels:
            normalize = partial(normalize_level, vocabulary=self.vocabulary)
            level_indices = {normalize(level): index for index, level in enumerate(self.levels)}
            values = cells.map(normalize).map(level_indices).to_numpy(float)
        else:
            values = parse_numbers(cells).to_numpy(float, copy=True)
            if (is_unparsed := np.isnan(values) & ~is_blank).any():
                raise GashapError(
                    f"{format_cell_location(cells, is_unparsed)} is not a number, unlike the rest of that "
                    "column. Correct it or leave it blank; or, before training, list the column under "
                    "tabular.categories or tabular.drop."
                )
            low, high = -np.inf if self.low is None else self.low, np.inf if self.high is None else self.high
            values[(values < low) | (values > high) | self.mark_missing_codes(values)] = np.nan
        return values, np.isnan(values) & ~is_blank

    def mark_missing_codes(self, numbers: NDArray) -> NDArray:
        """Return the boolean mask of the `numbers` that are missing-value codes."""
        is_code = np.isin(numbers, self.missing_codes)
        return is_code | mark_unseen_codes(numbers, *self.valid_range) if self.valid_range else is_code

    def format_values(self, values: NDArray) -> list[str]:
        """Convert the `values` of `parse_cells` back to text, with "" for NaN."""
        return [
            "" if value != value else self.levels[int(value)] if self.levels else f"{value:.15g}"
            for value in values.tolist()
        ]


def find_column(table: pd.DataFrame, name: str, purpose: str) -> str:
    """Return the column `name`, or else the only one that differs from it just in case and punctuation.

    Parameters
    ----------
    purpose
        Why the column is required, for the error message.
    """
    if name in table:
        return name
    matches = [column for column in table if normalize_column_name(column) == normalize_column_name(name)]
    if len(matches) != 1:
        suggestion = suggest_choices(name, table.columns)
        raise GashapError(f"{table.attrs['path']} has no column {name!r} ({purpose}). {suggestion}")
    return matches[0]


def infer_column(cells: pd.Series, is_categorical: bool, value_range: ValueRange | None = None) -> Column:
    """Infer a column's type from its text `cells`. It is numeric if most of the non-missing cells are.

    Parameters
    ----------
    is_categorical
        Whether the column is listed under `tabular.categories`.
    value_range
        The column's entry in `tabular.ranges`, if any.
    """
    name = str(cells.name)
    spellings = cells[~is_missing(cells)].unique()
    if (
        (cells == "").any()
        and len(spellings)
        and all(normalize_level(spelling, "checkbox") == "yes" for spelling in spellings)
    ):
        return Column(name, ["no", "yes"], vocabulary="checkbox")
    numbers = cells[:0] if is_categorical else parse_numbers(cells).dropna()
    if 2 * len(numbers) <= (~is_missing(cells)).sum():
        return infer_categorical_column(cells)
    return _infer_numeric_column(name, numbers.to_numpy(float), value_range)


def infer_categorical_column(cells: pd.Series) -> Column:
    """Infer the levels of the text `cells`, in alphabetical order, each in its most frequent spelling."""
    spellings = cells[~is_missing(cells)].value_counts().index
    vocabulary = detect_vocabulary(spellings)
    modal_spellings = {normalize_level(spelling, vocabulary): spelling for spelling in spellings[::-1]}
    levels = [modal_spellings[key] for key in sorted(modal_spellings)]
    return Column(str(cells.name), levels, vocabulary=vocabulary)


def _infer_numeric_column(name: str, numbers: NDArray, value_range: ValueRange | None) -> Column:
    """Infer the missing-value codes and the valid range. An age in years gets default bounds."""
    words = split_words(name)
    has_other_unit = any(word.startswith(("mo", "day", "week", "wk", "diff", "gap", "z")) for word in words)
    is_age = "age" in words and not has_other_unit
    low, high = (value_range.min, value_range.max) if value_range else (None, None)
    codes = find_missing_codes(numbers, is_age)
    valid_numbers = numbers[~np.isin(numbers, codes)]
    # A configured bound overrides the detection of codes in its tail.
    codes = [code for code in codes if (low if code < np.median(valid_numbers) else high) is None]
    # Many negative values indicate a centered age, and many high values another unit.
    is_plausible_age = (valid_numbers >= MIN_AGE_YEARS) & (valid_numbers <= MAX_AGE_YEARS)
    if is_age and not value_range and np.mean(is_plausible_age) >= 0.9:
        low, high = MIN_AGE_YEARS, MAX_AGE_YEARS
    valid_range = [
        float(valid_numbers.min() if low is None else low),
        float(valid_numbers.max() if high is None else high),
    ]
    return Column(name, (), low, high, missing_codes=codes, valid_range=valid_range)


def split_words(name: str) -> list[str]:
    """Split a column name into lowercase words, at non-letters and at camel-case boundaries."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def format_cell_location(cells: pd.Series, mask: NDArray) -> str:
    """Format the file, row, value and column of the first cell in the boolean `mask`."""
    first_cell = cells[mask].head(1)
    return (
        f"{cells.attrs['path']}, row {first_cell.index[0]}: {first_cell.iloc[0]!r} in column {cells.name!r}"
    )


def format_items(items: Iterable[object], max_count: int = 5) -> str:
    """Join the first `max_count` items with commas, followed by the number of omitted items."""
    texts = [str(item) for item in items]
    omitted_count = len(texts) - max_count
    return ", ".join(texts[:max_count]) + (f" and {omitted_count} more" if omitted_count > 0 else "")
