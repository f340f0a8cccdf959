"""Reading users' tables, and reading and writing result tables."""

from gashap.io.tables.levels import detect_vocabulary, normalize_level
from gashap.io.tables.reading import normalize_column_name, read_table
from gashap.io.tables.results import read_result_table, write_table
from gashap.io.tables.values import is_missing, parse_numbers

__all__ = [
    "detect_vocabulary",
    "is_missing",
    "normalize_column_name",
    "normalize_level",
    "parse_numbers",
    "read_result_table",
    "read_table",
    "write_table",
]
