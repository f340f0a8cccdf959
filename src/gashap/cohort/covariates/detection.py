"""Finding the columns that supply a covariate."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gashap.cohort.columns import COLUMN_ALIASES, match_columns
from gashap.cohort.covariates.tables import CovariateTable
from gashap.errors import GashapError
from gashap.io.tables import is_missing, normalize_column_name

UNIT = r"(in)?(y|yrs?|years?|m|mos?|mon|mths?|months?|wks?|weeks?|d|days?)"
OCCASION = r"(mri?|mriscan|scan|scanning|imaging|acq|acquisition|visit|session|baseline|bl|enroll?ment)"
OWNER = r"(subject|subj|participant|patient|pt|demo|dem)"
WAVE = r"((w|wave|t|tp|v|visit|ses|session)\d+)?"
AGE_WITH_UNIT_PATTERN = re.compile(f"age{UNIT}")
# Matched against normalized names. Only listed words are accepted, which excludes age_of_onset and the like.
EXTENDED_PATTERNS = {
    "age": re.compile(
        rf"({OWNER}|{OCCASION}|interview|current|chronological)?age({UNIT})?"
        rf"((at)?(timeof)?{OCCASION}\d*|range)?({UNIT})?{WAVE}"
    ),
    "sex": re.compile(rf"({OWNER}|biological|bio|birth)?(sex|gender)((assigned)?atbirth|mf|fm)?{WAVE}"),
    "site": re.compile(
        rf"({OCCASION}|study)?(site|cent(er|re)|institution|scanner)(id|name|code|number|no)?{WAVE}"
    ),
}


class SourceColumn(NamedTuple):
    """A column of one table."""

    table: CovariateTable
    name: str


def find_named_columns(tables: Sequence[CovariateTable], name: str) -> list[SourceColumn]:
    """Return each table's column that matches `name`, preferring the exact spelling."""
    return [
        SourceColumn(table, name if name in matches else matches[0])
        for table in tables
        if (matches := match_columns(table.frame, [name]))
    ]


def detect_columns(tables: Sequence[CovariateTable], covariate: str) -> list[SourceColumn]:
    """Return the non-empty columns that supply `covariate`, which is age, sex or site.

    An alias has priority over an extended name, and a main table over an auxiliary one.

    Raises
    ------
    GashapError
        If several extended names are candidates.
    """
    aliased_columns = [column for table in tables for column in _list_aliased_columns(table, covariate)[:1]]
    for is_auxiliary in (False, True):
        if any(column.table.is_auxiliary == is_auxiliary for column in aliased_columns):
            return aliased_columns
        candidates = {
            normalize_column_name(name): SourceColumn(table, name)
            for table in tables
            if table.is_auxiliary == is_auxiliary
            for name in table.frame
            if EXTENDED_PATTERNS[covariate].fullmatch(normalize_column_name(name))
            and _has_values(table, name)
        }
        names = [column.name for column in candidates.values()]
        if len(names) > 1:
            choices = " or ".join(f"{name!r} of {table.path}" for table, name in candidates.values())
            raise GashapError(
                f"The {covariate} could be column {choices}. Name one with the setting columns.{covariate}, "
                f"as in 'columns={{{covariate}: {names[0]}}}'."
            )
        if names:
            return find_named_columns(tables, names[0])
    return []


def _list_aliased_columns(table: CovariateTable, covariate: str) -> list[SourceColumn]:
    names = match_columns(table.frame, COLUMN_ALIASES[covariate])
    if covariate == "age":
        names += [
            name for name in table.frame if AGE_WITH_UNIT_PATTERN.fullmatch(normalize_column_name(name))
        ]
    return [SourceColumn(table, name) for name in names if _has_values(table, name)]


def _has_values(table: CovariateTable, column: str) -> bool:
    return not is_missing(table.frame[column]).all()
