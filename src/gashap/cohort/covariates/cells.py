"""Parsing the cells of a covariate's columns."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gashap.cohort.covariates.ages import parse_ages
from gashap.cohort.covariates.detection import SourceColumn
from gashap.cohort.covariates.tables import get_texts
from gashap.io.tables import detect_vocabulary, normalize_column_name, normalize_level, parse_numbers

ADNI_SEX_CODES = {"1": "m", "2": "f"}


class Cell(NamedTuple):
    """A non-missing cell. If it has a `problem`, its `value` is its text."""

    subject: str
    visit: str
    origin: str
    text: str
    value: float | str
    tolerance: float = 0  # the maximum difference from a number that agrees with this one
    problem: str = ""


def read_age_cells(column: SourceColumn, warnings: list[str]) -> tuple[list[Cell], list[str]]:
    """Return the ages in years, and the units of the table. Each invalid age adds to `warnings`."""
    ages, cells, units = parse_ages(*column), [], set()
    for index, cell in _generate_cells(column):
        age = ages[index]
        if age.problem:
            cells.append(cell._replace(problem=f"{cell.text!r} in column {column.name!r} {age.problem}"))
        elif math.isnan(age.years):
            warnings.append(f"{cell.origin}: {cell.text!r} is not an age in {age.unit}, and is ignored.")
        else:
            cells.append(cell._replace(value=age.years, tolerance=age.tolerance))
            units.add(age.unit)
    return cells, sorted(units)


def read_sex_cells(column: SourceColumn) -> list[Cell]:
    """Return F or M for their synonyms and for the codes that the sidecar defines, and other codes as is."""
    cells = [cell for _, cell in _generate_cells(column)]
    levels = {text: normalize_level(text, "sex") for text in {cell.text for cell in cells}}
    codes = ADNI_SEX_CODES if normalize_column_name(column.name) == "ptgender" else {}
    if not set(levels.values()) <= {"f", "m"}:
        codes = codes | _read_sex_codes(column)
    return [cell._replace(value=codes.get(levels[cell.text], levels[cell.text]).upper()) for cell in cells]


def read_site_cells(columns: Sequence[SourceColumn]) -> list[Cell]:
    """Return the sites, each in one spelling."""
    cells = [cell for column in columns for _, cell in _generate_cells(column)]
    spellings = {normalize_level(text): text for text in sorted({cell.text for cell in cells}, reverse=True)}
    return [cell._replace(value=spellings[normalize_level(cell.text)]) for cell in cells]


def read_further_cells(columns: Sequence[SourceColumn]) -> tuple[list[Cell], bool]:
    """Return the cells and whether they are numeric, which holds if most are. Otherwise they are levels."""
    cells = []
    for column in columns:
        numbers = parse_numbers(column.table.frame[column.name]).tolist()
        for index, cell in _generate_cells(column):
            if math.isnan(numbers[index]):
                problem = (
                    f"{cell.text!r} in the numeric column {column.name!r} is not a number. "
                    "Correct it, or leave the cell blank."
                )
                cells.append(cell._replace(problem=problem))
            else:
                cells.append(cell._replace(value=numbers[index]))
    if 2 * sum(not cell.problem for cell in cells) > len(cells):
        return cells, True
    texts = {cell.text for cell in cells}
    vocabulary = detect_vocabulary(texts)
    levels = {text: normalize_level(text, vocabulary) for text in texts}
    return [cell._replace(value=levels[cell.text], problem="") for cell in cells], False


def _generate_cells(column: SourceColumn) -> Iterator[tuple[int, Cell]]:
    """Yield each non-missing cell with its row index, and with its text as its value."""
    table = column.table
    for index, text in enumerate(get_texts(table.frame, column.name)):
        if text:
            yield index, Cell(table.subjects[index], table.visits[index], table.origins[index], text, text)


def _read_sex_codes(column: SourceColumn) -> dict[str, str]:
    levels, _ = column.table.read_metadata(column.name, "Levels")
    codes = {}
    for code, entry in levels.items() if isinstance(levels, dict) else ():
        description = entry.get("Description") if isinstance(entry, dict) else entry
        if (sex := normalize_level(str(description), "sex")) in ("f", "m"):
            codes[normalize_level(code)] = sex
    return codes
