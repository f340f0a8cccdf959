"""Groupings of a table's rows by the cells of a column, or by a substring of them."""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gashap.io.tables import is_missing, normalize_level

# A `code` is text with digits, such as S01 or 007.
ValueKind = Literal["code", "integer", "decimal", "date", "word"]

MIN_GROUP_COUNT = 5
DATE_PATTERN = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d\d(\d\d)?)([ t]\d.*)?"
)
FIELD_PATTERN = r"[^\W_]+"
# The substrings of an ID that may identify the subject: its first fields, all but its last or first field,
# or the text up to the end of a number (S01 in S01V2).
TEXT_PATTERNS = (
    *(rf"^{FIELD_PATTERN}(?:[\W_]+{FIELD_PATTERN}){{0,{count}}}" for count in range(4)),
    rf"^(.+)[\W_]{FIELD_PATTERN}$",
    rf"^{FIELD_PATTERN}[\W_]+(.+)$",
    *(rf"^(?:\D*\d+){{1,{count}}}" for count in (1, 2, 3)),
)
# 1012 or 101.2 for visit 2 of subject 101.
NUMBER_PATTERNS = (r"^(.+)\d$", r"^(.+)\d\d$")
MAX_SUFFIX_COUNT = 8


@dataclass(frozen=True)
class Grouping:
    """A partition of the rows by the cells of `column`, or by the substring that `pattern` matches.

    Attributes
    ----------
    codes
        Each row's group index, in ascending order of numeric values, and -1 for a missing cell.
    suffix_codes
        With a `pattern`, the same for the remainder of each cell.
    """

    column: str
    kind: ValueKind
    codes: NDArray
    pattern: str | None = None
    suffix_codes: NDArray | None = None

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("integer", "decimal")


def group_by_cell(cells: pd.Series) -> Grouping:
    """Group the rows by the normalized values of the text `cells`, and infer the kind of those values."""
    codes, uniques = pd.factorize(cells.mask(is_missing(cells)))
    distinct_cells = pd.Series(uniques, dtype=str)
    # Only order and equality matter here, so an ambiguous 1,234 is not an error.
    numbers = pd.to_numeric(distinct_cells.str.replace(",", "."), errors="coerce")
    kind: ValueKind
    if numbers.notna().mean() > 0.9 and not distinct_cells.str.fullmatch(r"0\d+").any():
        keys, kind = numbers, "integer" if (numbers.dropna() % 1 == 0).all() else "decimal"
    else:
        keys, kind = distinct_cells.map(normalize_level), "word"
        if len(keys) and np.mean([bool(DATE_PATTERN.fullmatch(key)) for key in keys]) > 0.9:
            kind = "date"
        elif len(keys) and np.mean([bool(re.search(r"\d", key)) for key in keys]) > 0.9:
            kind = "code"
    return Grouping(str(cells.name), kind, np.append(pd.factorize(keys, sort=True)[0], -1)[codes])


def group_by_substring(cells: pd.Series, cell_grouping: Grouping) -> Iterator[Grouping]:
    """Yield the distinct groupings by a substring of `cells` that are coarser than `cell_grouping`."""
    group_count = cell_grouping.codes.max() + 1
    is_unique_number = cell_grouping.is_numeric and group_count == len(cells)
    if group_count < 2 * MIN_GROUP_COUNT or cell_grouping.codes.min() < 0 or cell_grouping.kind == "date":
        return
    # Visit IDs end in a few consecutive digits; measurements and evenly spaced IDs do not.
    last_digits = "".join(sorted(cells.str[-1].unique())) if is_unique_number else ""
    if cell_grouping.is_numeric and not (
        0 < len(last_digits) <= MAX_SUFFIX_COUNT and last_digits in string.digits
    ):
        return
    seen_partitions = {pd.factorize(cell_grouping.codes)[0].tobytes()}
    for pattern in NUMBER_PATTERNS if cell_grouping.is_numeric else TEXT_PATTERNS:
        substrings = extract_substrings(cells, pattern)
        if (
            not all(substrings)
            or (partition := pd.factorize(np.array(substrings, object))[0]).tobytes() in seen_partitions
        ):
            continue
        seen_partitions.add(partition.tobytes())
        suffix_codes = pd.factorize(
            np.array(
                [cell.replace(substring, "", 1) for cell, substring in zip(cells, substrings, strict=True)]
            )
        )[0]
        if not cell_grouping.is_numeric:
            yield Grouping(cell_grouping.column, cell_grouping.kind, partition, pattern, suffix_codes)
        elif suffix_codes.max() < MAX_SUFFIX_COUNT:
            ranks = pd.Series(cell_grouping.codes).groupby(partition).transform("min").to_numpy()
            yield Grouping(
                cell_grouping.column,
                "integer",
                np.unique(ranks, return_inverse=True)[1],
                pattern,
                suffix_codes,
            )


def extract_substrings(cells: pd.Series, pattern: str) -> list[str]:
    """Return the match of `pattern`, or of its first group, in each cell, or "" where there is none."""
    regex = re.compile(pattern)
    return [((match := regex.search(cell)) and match[min(regex.groups, 1)]) or "" for cell in cells.tolist()]
