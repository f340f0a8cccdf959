"""Assignment of each row of a table to a subject, so that one subject's rows stay in one fold."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gashap.errors import GashapError
from gashap.io.tables import is_missing, normalize_level
from gashap.tabular.columns import format_cell_location, format_items
from gashap.tabular.grouping_statistics import compute_collision_probability
from gashap.tabular.groupings import Grouping, extract_substrings, group_by_cell, group_by_substring
from gashap.tabular.identifiers import detect_identifier, is_subject_name
from gashap.tabular.subject_detection import (
    CERTAIN_SCORE,
    SubjectCandidate,
    score_groupings,
    select_candidate,
)

# Equal rows are duplicates if the expected number of equal pairs under independent columns is this small.
# Correlated columns give more pairs, so the weaker limit, per duplicate, applies only if they are frequent.
MAX_CHANCE_PAIRS, MAX_CHANCE_PAIRS_PER_DUPLICATE, MIN_DUPLICATE_FRACTION = 1e-6, 1e-3, 0.05


def assign_subjects(
    table: pd.DataFrame,
    labels: NDArray,
    subject_column: str | None,
    subject_pattern: str | None,
    feature_columns: Collection[str],
    dropped_columns: Collection[str],
    notes: list[str],
) -> tuple[NDArray, list[str]]:
    """Assign each row to a subject, from the configured column or from detected ID columns.

    Parameters
    ----------
    table, labels
        The table without its label column, and each row's class.
    subject_column, subject_pattern
        `tabular.subject` and `tabular.subject_pattern`. If None, they are inferred from the values.
    feature_columns
        Columns that the user declared to be features.
    dropped_columns
        Columns that are excluded from the model. They may still identify subjects.
    notes
        Receives a message for each decision.

    Returns
    -------
    subjects, id_columns
        Each row's subject, and the names of the columns that identify the subjects.

    Raises
    ------
    GashapError
        If it is ambiguous whether a column identifies subjects.
    """
    cell_groupings = {name: group_by_cell(table[name]) for name in table}
    features = [
        cell_groupings[name]
        for name in table
        if name not in dropped_columns and (name in feature_columns or not detect_identifier(table[name]))
    ]
    duplicate_groups = _group_duplicate_rows(features, len(table), notes)
    subjects, id_columns = np.arange(len(table)), []
    if subject_column:
        subjects, id_columns = parse_subjects(table[subject_column], subject_pattern), [subject_column]
        searched_columns = [] if subject_pattern else [subject_column]
    else:
        searched_columns = [name for name in table if name not in feature_columns or is_subject_name(name)]
    groupings = [
        grouping
        for name in searched_columns
        for grouping in (cell_groupings[name], *group_by_substring(table[name], cell_groupings[name]))
    ]
    # The first grouping may be of visits with several rows each, so search again with one row per group.
    while groupings:
        row_indices = np.sort(np.unique(_merge_groups(subjects, duplicate_groups), return_index=True)[1])
        # Once subjects are known, a coarser grouping with a low score probably represents sites.
        is_grouped = bool(id_columns) and len(row_indices) < 0.8 * len(table)
        if is_grouped:
            groupings = [other for other in groupings if is_constant_per_subject(other.codes, subjects)]
        candidates = score_groupings(groupings, features, labels, row_indices)
        certain_candidates = [
            candidate for candidate in candidates if candidate.score >= CERTAIN_SCORE + is_grouped
        ]
        if not certain_candidates:
            if candidates and not is_grouped and not subject_column:
                raise GashapError(_format_ambiguity_error(table, candidates))
            break
        # In a small table, a subject's age may reach significance where the ID narrowly fails to.
        min_gain = 0.8 * select_candidate(certain_candidates).log_likelihood_gain
        close_candidates = [
            candidate
            for candidate in candidates
            if not is_grouped and candidate.score < CERTAIN_SCORE and candidate.log_likelihood_gain > min_gain
        ]
        grouping = select_candidate([*certain_candidates, *close_candidates]).grouping
        groupings = [other for other in groupings if other is not grouping]
        detected_subjects = parse_subjects(table[grouping.column], grouping.pattern)
        subjects = _merge_groups(detected_subjects, subjects)
        id_columns = list(dict.fromkeys([grouping.column, *id_columns]))
        notes.append(_format_grouping_note(table, grouping, len(set(detected_subjects))))
    return _merge_groups(subjects, duplicate_groups), id_columns


def parse_subjects(cells: pd.Series, pattern: str | None) -> NDArray:
    """Return each row's subject: the whole cell, or the match of `pattern` or of its first group."""
    if (is_blank := is_missing(cells).to_numpy()).any():
        raise GashapError(
            f"{format_cell_location(cells, is_blank)} is a missing subject ID. Every row needs one. If "
            "this column does not identify subjects, set tabular.subject to the one that does, or list it "
            "under tabular.categories."
        )
    try:
        substrings = extract_substrings(cells, pattern or r"(?s).+")
    except re.error as error:
        raise GashapError(
            f"Setting 'tabular.subject_pattern' is not a regular expression: {error}."
        ) from error
    if not all(substrings):
        is_unmatched = np.array([not substring for substring in substrings])
        raise GashapError(
            f"{format_cell_location(cells, is_unmatched)} does not match tabular.subject_pattern, {pattern}."
        )
    return np.array([normalize_level(substring) for substring in substrings])


def is_constant_per_subject(values: NDArray, subjects: NDArray) -> bool:
    """Test whether the rows of each subject all have the same entry in `values`."""
    return bool((pd.Series(values).groupby(subjects).nunique() == 1).all())


def _group_duplicate_rows(features: Sequence[Grouping], row_count: int, notes: list[str]) -> NDArray:
    """Return a group index per row, the same for equal rows if their equality is unlikely by chance."""
    if features:
        codes = np.column_stack([feature.codes + 1 for feature in features])
        first_rows, groups = np.unique(codes, axis=0, return_index=True, return_inverse=True)[1:]
        if duplicate_count := row_count - len(first_rows):
            probability = np.prod([compute_collision_probability(column) for column in codes.T])
            is_frequent = duplicate_count >= MIN_DUPLICATE_FRACTION * row_count
            max_pairs = MAX_CHANCE_PAIRS_PER_DUPLICATE * duplicate_count if is_frequent else MAX_CHANCE_PAIRS
            if probability * row_count**2 / 2 <= max_pairs:
                notes.append(
                    f"{duplicate_count} of the rows duplicate an earlier row, and were kept in its fold."
                )
                return groups
            notes.append(
                f"{duplicate_count} of the rows have the same values as an earlier row. The columns have "
                "few enough values for that to be chance, so these rows were not treated as duplicates."
            )
    return np.arange(row_count)


def _merge_groups(subjects: NDArray, other_groups: NDArray) -> NDArray:
    """Merge the `subjects` that have rows in the same one of `other_groups`, under the first one's ID."""
    subject_indices, group_indices = (
        np.unique(groups, return_inverse=True)[1] for groups in (subjects, other_groups)
    )
    node_count = 2 * len(subject_indices)
    edges = sparse.coo_array(
        (np.ones(len(subject_indices)), (subject_indices, group_indices + len(subject_indices))),
        (node_count, node_count),
    )
    components = connected_components(edges, directed=False)[1][subject_indices]
    first_rows, inverse = np.unique(components, return_index=True, return_inverse=True)[1:]
    return subjects[first_rows][inverse]


def _format_grouping_note(table: pd.DataFrame, grouping: Grouping, subject_count: int) -> str:
    first_id = table[grouping.column].head(1)
    example = ""
    if grouping.pattern:
        example = f", such as {extract_substrings(first_id, grouping.pattern)[0]!r} in {first_id.iloc[0]!r}"
    return (
        f"Column {grouping.column!r} identifies {subject_count} subjects{example}, so each one's rows were "
        "kept in one fold. `tabular.subject` and `tabular.subject_pattern` set another grouping."
    )


def _format_ambiguity_error(table: pd.DataFrame, candidates: Sequence[SubjectCandidate]) -> str:
    candidate = select_candidate(candidates)
    name, pattern, codes = candidate.grouping.column, candidate.grouping.pattern, candidate.grouping.codes
    rows = table.index[codes == np.bincount(codes[codes >= 0]).argmax()]
    value = extract_substrings(table[name].loc[rows[:1]], pattern or r"(?s).+")[0]
    if pattern:
        instruction = (
            f"If so, set tabular.subject to {name!r} and tabular.subject_pattern to '{pattern}'. "
            "If each whole cell is a different subject, set tabular.subject alone."
        )
    else:
        names = dict.fromkeys([name, *(other.grouping.column for other in candidates)])
        instruction = (
            "If so, set tabular.subject to the column of subject IDs. If each row is a different "
            f"subject, list {', '.join(map(repr, names))} under tabular.categories (for codes) or "
            "tabular.keep (for quantities)."
        )
    return (
        f"{table.attrs['path']}: column {name!r} divides the {len(table)} rows into {candidate.group_count} "
        f"groups, which may be subjects with several rows each. Are rows {format_items(rows)} "
        f"({value!r}) one subject? {instruction}"
    )
