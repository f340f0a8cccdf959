"""Detection of the columns that identify rows or subjects."""

import re
from collections.abc import Sequence

import pandas as pd

from gashap.io.tables import is_missing, normalize_column_name, parse_numbers
from gashap.tabular.columns import split_words
from gashap.tabular.groupings import group_by_cell

SUBJECT_NAME_PATTERN = re.compile(
    r"(subject|u?subj|sub|participant|patient|person)(id|no|number|code|key)?|id|rid|ptid|eid|mrn"
)
ROW_NAME_PATTERN = re.compile(r"name|index|row|(case|record|row|serial|sample)(id|no|number)")
MIN_ID_COUNT = 10


def is_subject_name(name: str) -> bool:
    """Test whether `name` is a conventional column name for subject IDs."""
    return bool(SUBJECT_NAME_PATTERN.fullmatch(normalize_column_name(name)))


def is_id_name(name: str) -> bool:
    """Test whether `name` is a conventional column name for IDs of subjects or rows."""
    is_row_name = bool(ROW_NAME_PATTERN.fullmatch(normalize_column_name(name)))
    return is_subject_name(name) or is_row_name or split_words(name)[-1:] == ["id"]


def detect_identifier(cells: pd.Series) -> str | None:
    """Return the reason why the column of text `cells` is an identifier, or None if it is not."""
    present_cells = cells[~is_missing(cells)]
    distinct_count = present_cells.nunique()
    if distinct_count < MIN_ID_COUNT:
        return None
    numbers = parse_numbers(present_cells)
    if distinct_count == len(present_cells) and (numbers % 1 == 0).all():
        is_consecutive = numbers.max() - numbers.min() == distinct_count - 1
        if is_consecutive or numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing:
            return "It numbers the rows."
    if is_id_name(str(cells.name)):
        return "It is an ID."
    if numbers.isna().mean() > 0.5 and distinct_count > len(present_cells) / 2:
        return "Its text is different in most rows, like an ID's or a date's."
    return None


def select_id_column(table: pd.DataFrame, names: Sequence[str]) -> str | None:
    """Select the column of `names` that is most likely a subject ID, not a row number, date or comment."""
    kinds = {name: group_by_cell(table[name]).kind for name in names}
    return max(
        (name for name in names if kinds[name] != "date"),
        key=lambda name: (
            is_subject_name(name),
            kinds[name] == "code",
            is_id_name(name),
            not name.startswith("Unnamed: "),
        ),
        default=None,
    )
