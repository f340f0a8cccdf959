"""A table that may supply covariates, and its JSON sidecars."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from gashap.cohort.columns import match_columns
from gashap.errors import GashapError
from gashap.io.tables import is_missing, normalize_column_name


@dataclass(frozen=True, eq=False)
class CovariateTable:
    """A table from `read_table`, with the subject, visit and origin of each row.

    Attributes
    ----------
    subjects
        Keys that are comparable across the study's tables.
    visits
        "" for a row that applies to all visits.
    origins
        The file and row, equal to `Scan.origin` if the row lists that scan.
    sidecar_paths
        The JSON files that describe the columns, by decreasing priority.
    is_auxiliary
        Whether the table is a supplement, such as a phenotype file, whose columns have lower priority.
    """

    frame: pd.DataFrame
    subjects: Sequence[str]
    visits: Sequence[str]
    origins: Sequence[str]
    sidecar_paths: tuple[Path, ...] = ()
    is_auxiliary: bool = False

    @property
    def path(self) -> str:
        """The table's file name, for messages."""
        return str(self.frame.attrs["path"])

    def select_subjects(self, subjects: Collection[str]) -> "CovariateTable":
        """Return a copy with only the rows of `subjects`."""
        indices = [index for index, subject in enumerate(self.subjects) if subject in subjects]
        return replace(
            self,
            frame=self.frame.iloc[indices],
            subjects=[self.subjects[index] for index in indices],
            visits=[self.visits[index] for index in indices],
            origins=[self.origins[index] for index in indices],
        )

    def read_metadata(self, column: str, key: str) -> tuple[Any, Path | None]:
        """Return the value of `key` (such as `Units`) for `column` and its sidecar, or None and None."""
        for path in self.sidecar_paths:
            entry = _get_entry(_read_sidecar(path), column)
            if value := _get_entry(entry, key):
                return value, path
        return None, None


def build_covariate_table(
    frame: pd.DataFrame, subjects: Sequence[str], visits: Sequence[str], is_auxiliary: bool = False
) -> CovariateTable:
    """Wrap a table from `read_table`. Its sidecar is the JSON file of the same name, if that exists."""
    path = frame.attrs["path"]
    sidecar_path = Path(path).with_suffix(".json")
    origins = [f"{path}, row {row_number}" for row_number in frame.index]
    sidecar_paths = (sidecar_path,) if sidecar_path.is_file() else ()
    return CovariateTable(frame, subjects, visits, origins, sidecar_paths, is_auxiliary)


def get_texts(frame: pd.DataFrame, column: str) -> list[str]:
    """Return the cells of `column`, with "" for each missing value."""
    return list(frame[column].mask(is_missing(frame[column]), "").tolist())


def coalesce_columns(frame: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """Return each row's first non-missing cell among the columns that match `names`, or else ""."""
    columns = [get_texts(frame, column) for column in match_columns(frame, names)]
    return [next(filter(None, cells), "") for cells in zip([""] * len(frame), *columns, strict=True)]


def _read_sidecar(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes().strip() or "{}")
    except (OSError, ValueError) as error:
        raise GashapError(
            f"{path} cannot be read as JSON, so its table's units and codes are unknown: {error}"
        ) from error


def _get_entry(mapping: Any, name: str) -> Any:
    if not isinstance(mapping, dict):
        return None
    key = normalize_column_name(name)
    matches = (value for other, value in mapping.items() if normalize_column_name(other) == key)
    return mapping.get(name, next(matches, None))
